"""Results as other tools leave them, each read into a table with a row for each seed."""
