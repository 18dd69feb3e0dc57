"""What the cells did: sums of trials, single responses and measured distances."""
