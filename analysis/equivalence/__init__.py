"""The iso-response test: whether stimuli that were predicted to match a reference do so, on trials not yet seen."""
