"""What a .blend stores, and reading and writing it. Runs in Blender, with or without the add-on.

Everything is in custom properties whose names begin with `primitivepose`:

- The scene: `format`, `unit` (metres in a Blender unit, fixed when the first photos are loaded), the current
  photo, the object list, the lowest score and the export settings.
- An image is one photo: its name, order and size, whether it is done, its camera and collection, the frame
  that it came from, and whether its table is still to be found.
- A camera object is one calibration, as JSON: intrinsics, pose and handles.
- A collection is one arrangement: the last id given out, and the video that it is part of.
- A mesh object has its label, as JSON: id, name, symmetry, resting, labelled and imported parts.

Later releases read every earlier format, and a file of a later format is refused.
"""

KEY = "primitivepose"
FROM_DEPTH = "primitivepose_from_depth"
"""Marks a camera whose world was made for its table alone. An export keeps the frame's own world."""
VIDEO = "primitivepose_video"
"""The name that the collections of one video share. They hold the same objects, but for those that moved."""
FORMAT = 1
"""Raise this when a stored property changes its meaning, and convert older files in `Project.find`."""
