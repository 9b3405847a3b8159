"""A fleet's certificate authority, its tills, and its broker."""
