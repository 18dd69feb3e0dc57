"""The audio tools, built on the public plugin interface."""
