"""Generated frames for training the matcher and the detector."""
