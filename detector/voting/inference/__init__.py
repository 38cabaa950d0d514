"""From a depth image to finished boxes and masks."""
