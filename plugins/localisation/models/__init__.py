"""What the localisation models hear, the models themselves, and their training."""
