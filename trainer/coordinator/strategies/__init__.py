"""Ways to combine a round's updates into one step. FedProx differs only in how tills train."""
