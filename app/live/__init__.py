"""The live loop: sources, journal, experiment and rig server, in a process without Qt."""
