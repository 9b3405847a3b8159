"""What all three packages use: errors, files, SQLite, the console and worker processes."""
