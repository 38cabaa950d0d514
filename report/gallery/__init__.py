"""A static HTML gallery of a folder of frames."""
