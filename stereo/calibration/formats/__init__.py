"""One module for each program's calibration file: a test of whether a file is one, and its reader."""
