"""The ways in which advice reaches a learner, each in one file."""
