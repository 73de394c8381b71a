"""Rewards as models write them: their language, and how they are paid."""
