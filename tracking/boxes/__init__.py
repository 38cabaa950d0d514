"""One box from many views."""
