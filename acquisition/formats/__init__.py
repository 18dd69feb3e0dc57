"""Telling what a path holds and reading it into `Contents`, with what the readers share."""
