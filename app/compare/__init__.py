"""Comparing the methods: the `charts`, which need no Qt, and the `panel`."""
