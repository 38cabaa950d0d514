"""Working from a frame's depth: its table, and boxes fitted to its points. Needs only NumPy."""
