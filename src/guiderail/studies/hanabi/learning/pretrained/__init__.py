"""The paper's own checkpoints."""
