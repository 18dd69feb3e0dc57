"""From the events in a file to trials: the user's choices, and the checks that keep labels from shifting."""
