"""The agent: a till's part in federation."""
