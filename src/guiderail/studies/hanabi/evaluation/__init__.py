"""Tests of what was trained."""
