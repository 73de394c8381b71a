"""Sites as plain arrays: how they are drawn, and how they lie on disk."""
