"""Training with a learner of the user's own, such as one from Stable-Baselines3."""
