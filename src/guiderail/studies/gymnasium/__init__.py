"""A study of any Gymnasium environment that a user can describe in words."""
