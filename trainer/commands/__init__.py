"""The `tillsign-trainer` command. What needs an extra is imported when its subcommand runs."""
