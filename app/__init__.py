"""The command line, the window, the live loop, reports and the plugin interface."""
