"""The routes. Each parses, calls the library, and answers."""
