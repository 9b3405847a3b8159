"""Compare a query with a customer's references: one file for each way of doing so."""
