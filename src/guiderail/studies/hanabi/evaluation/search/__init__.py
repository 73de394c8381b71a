"""A belief about one's own cards, and SPARTA search over it."""
