"""What each stage does. It makes the objects of `guiderail.experiment`, and stores what they give."""
