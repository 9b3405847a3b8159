"""Protocols, error rates and calibration. Nothing here but cross-validation needs torch."""
