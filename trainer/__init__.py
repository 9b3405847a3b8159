"""Train, export, evaluate and federate tillsign's models."""
