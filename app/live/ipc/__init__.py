"""Processes and the connections between them. Nothing here knows of an experiment."""
