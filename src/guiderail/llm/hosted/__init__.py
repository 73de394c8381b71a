"""A model behind an API: its keys, prices, servers and errors."""
