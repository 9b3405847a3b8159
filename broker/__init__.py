"""The MQTT side of tillsign: the wire protocol, credentials, and running a broker."""
