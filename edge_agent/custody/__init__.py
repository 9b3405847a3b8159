"""Looking after customer data: backups, transfers, retention, and exporting the audit log."""
