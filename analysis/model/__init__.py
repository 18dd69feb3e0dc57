"""From features and sums to a metric."""
