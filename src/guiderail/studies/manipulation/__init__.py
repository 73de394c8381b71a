"""Plan-guided exploration for a robot arm, after LLM-TALE."""
