"""How far to trust a metric: scores and verdicts from trials that it never saw."""
