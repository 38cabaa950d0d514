"""Scoring oriented boxes: matching, IoU, rotation error and the paper's Table I."""
