"""The objects: their designs, and each at a size with the poses in which it rests."""
