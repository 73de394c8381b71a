"""Does guidance from a language model help? `guiderail.study` is the only public module."""
