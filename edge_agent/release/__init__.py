"""A model release, its calibration, and running its graphs."""
