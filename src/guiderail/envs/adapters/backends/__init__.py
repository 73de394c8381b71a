"""One file for each kind of environment that a user may bring, and what they share."""
