"""What brings inputs and rewards near 1, whatever their units."""
