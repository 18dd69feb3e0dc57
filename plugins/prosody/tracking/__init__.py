"""From samples to tracks of power, pitch and glottal cycles."""
