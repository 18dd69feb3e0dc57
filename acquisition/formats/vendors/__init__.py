"""Readers of the files of particular acquisition systems and spike sorters."""
