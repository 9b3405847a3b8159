"""Capture formats. Each is one module, listed in `read.FORMATS`."""
