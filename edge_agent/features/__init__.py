"""From a signature to what a network reads."""
