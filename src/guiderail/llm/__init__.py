"""Asking a model: embedded or through LiteLLM, with a transcript, a store and a budget."""
