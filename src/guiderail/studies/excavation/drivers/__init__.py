"""Who can drive a machine: a scripted planner, or a network."""
