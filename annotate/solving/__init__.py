"""What the calibration solvers share."""
