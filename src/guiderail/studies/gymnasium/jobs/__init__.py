"""What each stage does. It calls `guiderail.experiment`, and stores what that gives."""
