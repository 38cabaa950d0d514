"""The bytes of images, maps and meshes."""
