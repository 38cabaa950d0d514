"""The textures of objects and rooms."""
