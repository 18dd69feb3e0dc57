"""The files that a report writes."""
