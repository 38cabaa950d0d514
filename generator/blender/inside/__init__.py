"""What runs inside Blender, with only bpy, mathutils and NumPy."""
