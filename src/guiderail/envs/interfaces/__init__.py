"""A pure environment behind the interfaces of Gymnasium and PettingZoo."""
