"""Augmenters that a swarm can tune: each makes a plausible second signature from a first."""
