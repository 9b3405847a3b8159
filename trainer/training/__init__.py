"""Central training in torch, from writers to a calibrated release."""
