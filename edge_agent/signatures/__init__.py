"""The pen and image types, and the kinds of capture."""
