"""What each cell does, in the field's familiar terms: tuning curves, indices, receptive fields and a sentence."""
