"""A Panda arm and six tasks, in SAPIEN or RLBench."""
