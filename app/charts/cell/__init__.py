"""Charts of what cells are tuned to."""
