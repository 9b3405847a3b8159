"""Share customers with the other tills of a group. It opens no connection itself."""
