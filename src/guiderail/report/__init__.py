"""Statistics, tables, plot style and the HTML report."""
