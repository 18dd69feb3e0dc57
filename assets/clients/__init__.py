"""Clients for a rig's scripts, made to be copied."""
