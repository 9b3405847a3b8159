"""Corpora: reading, splitting, downloading and synthesising them."""
