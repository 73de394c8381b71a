"""Results in the form of HIVEX's leaderboard: run folders, the best model, and its card."""
