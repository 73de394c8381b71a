"""Training a policy: cloning the planner, and then PPO."""
