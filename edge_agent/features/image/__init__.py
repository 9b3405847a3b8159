"""From a picture's ink to what an image network reads. It needs the image extra."""
