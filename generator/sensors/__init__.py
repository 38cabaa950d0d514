"""What a camera does to a rendered pair."""
