"""Two-player Hanabi."""
