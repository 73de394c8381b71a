"""The standard policy, for a user's own environment."""
