"""Matching predictions to truth, and the metrics."""
