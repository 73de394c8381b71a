"""The scripted planner, which a policy is cloned from and which can drive in its place."""
