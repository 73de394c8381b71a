"""Hanabi, after Hu and Sadigh (2023): agents that play by a convention written in words."""
