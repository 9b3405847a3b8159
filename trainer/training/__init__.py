"""Central training in torch."""
