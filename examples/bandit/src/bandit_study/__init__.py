"""A shop that learns which tool to offer for each job, with or without advice."""
