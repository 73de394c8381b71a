"""Intervals and verdicts, for guiderail's results and for those of other tools."""
