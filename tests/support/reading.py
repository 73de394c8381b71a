from pathlib import Path

from support.project import lacking

COUNTERS = Path("/proc/self/io")


def bytes_read(function, *arguments):
    """By this process while it calls the function, as Linux counts them, so SQLite's too."""
    if not COUNTERS.exists():
        lacking(f"needs {COUNTERS}")
    before = int(COUNTERS.read_text().split()[1])
    function(*arguments)
    return int(COUNTERS.read_text().split()[1]) - before
