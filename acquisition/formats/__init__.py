"""Readers of the files that acquisition systems and spike sorters write."""
