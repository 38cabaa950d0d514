"""The parts of `export-onnx`: the graphs, their translation, and the check of the file against torch."""
