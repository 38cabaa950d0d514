"""For drawing: primitives as meshes and outlines, letters, and the camera in Blender's terms."""
