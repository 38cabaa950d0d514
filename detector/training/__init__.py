"""Training either detector from any source of frames."""
