"""Sensor noise, reflections and the losses."""
