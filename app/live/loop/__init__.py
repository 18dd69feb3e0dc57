"""What runs in the loop's process."""
