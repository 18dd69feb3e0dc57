"""The TCP server and the JSON protocol that a rig speaks."""
