"""The default detector: each cell votes for its box, and a second network fits each box to its points."""
