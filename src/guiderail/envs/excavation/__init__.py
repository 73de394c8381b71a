"""Excavators on a grid, after Terra."""
