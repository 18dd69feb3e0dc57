"""Spikes and trials that were timed by different clocks: those of several probes, or of a live run and a sorter."""
