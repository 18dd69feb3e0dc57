"""From a metric to sets, directions and a snapshot."""
