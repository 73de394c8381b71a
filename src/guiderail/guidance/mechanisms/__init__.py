"""The ways in which advice reaches a learner. A file here, with a class of its name, is one."""
