"""Reading whatever a user recorded: pairs, videos, depth and disparity maps, and frames."""
