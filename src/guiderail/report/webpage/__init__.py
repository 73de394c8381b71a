"""report.html: its template, and what fills it in."""
