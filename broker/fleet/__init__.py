"""A fleet's certificate authority, its devices, and its broker."""
