"""What a .blend stores, and reading and writing it. Runs in Blender, with or without the add-on.

Everything is in custom properties whose names begin with `primitivepose`; docs/annotate.md lists them.
"""

KEY = "primitivepose"
FROM_DEPTH = "primitivepose_from_depth"
"""Marks a camera whose world was made for its table alone. An export keeps the frame's own world."""
VIDEO = "primitivepose_video"
"""The name that the collections of one video share. They hold the same objects, but for those that moved."""
FORMAT = 1
"""Raise this when a stored property changes its meaning, and convert older files in `Project.find`."""
