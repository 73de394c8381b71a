import sys

import pytest

from guiderail.studies.gymnasium import checks
from support import picks


@pytest.fixture
def mine(here, monkeypatch):
    """A project with a user's own environment, which this process works in."""
    monkeypatch.syspath_prepend(here / "site")  # and so all of sys.path is put back
    monkeypatch.setattr(sys, "dont_write_bytecode", True)  # tests edit files within a second
    checks._tried_once.cache_clear()  # `check` tries an environment once in a process
    picks.write(here)
    yield here
    here.forget_modules()
