"""Drawing in the viewport, and looking through a photo's camera."""
