"""Many files or customers in one command."""
