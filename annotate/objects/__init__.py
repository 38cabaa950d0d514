"""Placing objects on a calibrated photo, and labelling them."""
