"""Camera poses, identities and fused boxes over many frames."""
