"""Defences that the match alone does not give."""
