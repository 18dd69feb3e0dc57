"""Trials from bare pulses and a list of what was played."""
