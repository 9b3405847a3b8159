"""Run a whole fleet on one machine."""
