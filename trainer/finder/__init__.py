"""The finder: its networks, its examples, its training and its export."""
