"""From pen strokes to channels, such as speed and direction."""
