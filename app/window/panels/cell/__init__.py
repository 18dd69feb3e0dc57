"""The panels that say what cells are tuned to."""
