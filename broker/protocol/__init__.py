"""What tills and the coordinator say to each other, and the MQTT link that carries it."""
