"""Receptive fields learned by temporal coherence (Carlin and Elhilali)."""
