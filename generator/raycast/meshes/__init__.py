"""Triangle meshes in the CPU kernels."""
