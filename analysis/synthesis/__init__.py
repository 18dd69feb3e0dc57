"""New sounds and images, made from the user's own and guided by the cells' responses."""
