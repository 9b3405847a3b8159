"""The coordinator: rounds, aggregation, the release gate, and simulation. No torch."""
