"""Frames as 3D files: the coloured cloud, the boxes and the cameras."""
