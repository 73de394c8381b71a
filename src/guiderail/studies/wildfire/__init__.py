"""Aerial wildfire suppression: water bombers that learn, and controllers that take them over."""
