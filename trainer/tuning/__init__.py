"""Tune an augmenter with a particle swarm."""
