"""From a network in torch to ONNX graphs that are checked against it."""
