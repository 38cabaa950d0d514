"""Object models for the formats that store them."""
