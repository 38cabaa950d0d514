"""The processes that make frames, on this computer or on a Ray cluster."""
