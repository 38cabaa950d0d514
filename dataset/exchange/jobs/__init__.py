"""Running a conversion: its writers' common parts, its staging folder and resuming."""
