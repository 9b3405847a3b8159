"""Made-up paperwork with real ink on it, to train and measure the finder."""
