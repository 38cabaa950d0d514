"""The detector: networks, targets, losses, decoding and training."""
