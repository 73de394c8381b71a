"""Each arm's guide, and the questions put to a model."""
