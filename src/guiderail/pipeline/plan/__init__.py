"""From a project's config to its plan: the list of every stage, frozen as data."""
