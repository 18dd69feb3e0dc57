"""Writing files safely: atomically, with text kept as text, and never over what the user made."""
