"""Plans: their format, and each guide that makes them."""
