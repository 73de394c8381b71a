"""A user's environment and functions, behind checks that explain their faults."""
