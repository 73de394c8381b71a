"""The data that the study makes or reads."""
