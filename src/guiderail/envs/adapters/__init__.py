"""Any environment of a user's as a batch, on the host or under `jit`."""
