"""The operators behind the panel's buttons and keys."""
