"""Help inside the window: the manual, and the demo's tour."""
