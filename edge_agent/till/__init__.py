"""Enrolling, verifying, reviews, and looking after customers' data."""
