"""What both networks share: devices, weights files, the optimiser, and the training loop with its state."""
