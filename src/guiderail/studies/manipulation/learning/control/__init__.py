"""Following a plan: goal poses, the base controller, rewards and the choice of a mode."""
