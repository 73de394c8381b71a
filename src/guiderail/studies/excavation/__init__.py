"""Excavation: machines that dig a site, and a model that splits and delegates it."""
