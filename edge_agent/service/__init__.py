"""The local HTTP service, and the signing page that it serves."""
