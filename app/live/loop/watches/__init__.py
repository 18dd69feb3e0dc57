"""What a loop keeps an eye on between trials."""
