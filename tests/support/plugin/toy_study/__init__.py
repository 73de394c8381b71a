"""A study from another package: two tasks, a 128-wide network, and a model asked as it trains."""
