"""A local page on which a person watches the planes, and gives orders."""
