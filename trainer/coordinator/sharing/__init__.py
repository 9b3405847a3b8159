"""The hub relays sealed records between the tills of a group. It can open none of them."""
