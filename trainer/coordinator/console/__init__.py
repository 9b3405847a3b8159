"""What the operator sees of the fleet, and the page on which they act."""
