"""Object masks for the formats that store them."""
