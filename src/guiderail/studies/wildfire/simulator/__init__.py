"""The `jax` backend. It keeps the interface of the Unity build, and not its scores."""
