"""Random changes to signatures: augmenters that a swarm can tune, and fixed ones for training."""
