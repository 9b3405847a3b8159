"""One-file HTML pages, and their charts."""
