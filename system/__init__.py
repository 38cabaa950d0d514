"""Writing files safely, locks, processes, the machine's limits, progress and missing extras."""
