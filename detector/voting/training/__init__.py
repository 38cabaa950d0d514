"""Sensor noise and the losses."""
