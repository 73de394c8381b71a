"""A user's Gymnasium environment and functions, behind checks that explain their faults."""
