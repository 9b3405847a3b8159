"""The two papers' experiments, as recipes over training, federation, tuning and evaluation."""
