"""The study's own commands."""
