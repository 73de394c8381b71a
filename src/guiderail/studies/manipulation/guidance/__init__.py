"""Plans: what they are, and how each guide makes one."""
