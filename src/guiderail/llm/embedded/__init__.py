"""A model that runs inside the job: its weights, its number formats and its scoring."""
