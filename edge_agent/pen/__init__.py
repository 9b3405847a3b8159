"""Pen signatures: from strokes to features, embeddings and a distance."""
