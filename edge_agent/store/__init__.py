"""Customers' signatures, encrypted in one SQLite file."""
