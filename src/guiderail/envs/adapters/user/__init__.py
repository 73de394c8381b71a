"""The user's own functions, behind checks that explain their faults."""
