"""Terra's world in JAX, on boards of bits."""
