"""Code as a notebook holds it. Any change must show, and running it again must not."""

import subprocess
import sys
import textwrap

import pytest

from guiderail.pipeline.tracking.objects import UnknowableError, fingerprint

CELL = """
import dataclasses, enum, functools, gymnasium, os, re, typing
import numpy as np

SIZE, TABLE, WORDS = 101, np.array([102]), {"a", "b", "c", 103}
PATTERN, unused = re.compile("104"), 900

class Colour(enum.Enum):
    RED = 105

class Point(typing.NamedTuple):
    x: int = 106

@dataclasses.dataclass
class Options:
    speed: int = 107

@functools.cache
def cached(x):
    return x + 108

def logged(function):
    @functools.wraps(function)
    def call(*given):
        return function(*given) + 109
    return call

@logged
def helper(x=110, *, y=111):
    return helper(x - 1) if x else [112 for _ in WORDS]

class Base(gymnasium.Env):
    LIMIT = 113
    @property
    def size(self): return SIZE + 114
    @staticmethod
    def still(): return TABLE + 115
    @classmethod
    def kind(cls): return PATTERN, 116
    @functools.cached_property
    def once(self): return Colour, Point, 117

class Env(Base):
    def step(self, action):
        super().step(action)
        return cached(action), helper(), Options(), self.unused, os.environ.get("PRIZE_OF_TEST")

class Teller:
    def __init__(self): self.mood = 118
    def tell(self): return self.mood + 119

gymnasium.registry.pop("Mine-v0", None)
gymnasium.register("Mine-v0", entry_point=Env, max_episode_steps=120, kwargs={"a": 121})

def closure(n): return lambda: (n, gymnasium.make("Mine-v0"))

given = [closure(122), functools.partial(print, 123), Teller().tell]
"""


def of(cell):
    names = {"__name__": "__main__"}
    exec(cell, names)
    try:
        return fingerprint(names["given"])
    finally:
        names["gymnasium"].registry.pop("Mine-v0")


def test_each_number_that_can_be_reached_counts_and_no_other(monkeypatch):
    before = of(CELL)
    assert [n for n in range(101, 124) if of(CELL.replace(str(n), "777")) == before] == []
    assert of("\n\n# A comment.\n" + CELL.replace("900", "901")) == before
    monkeypatch.setenv("PRIZE_OF_TEST", "2")
    assert of(CELL) != before


def test_another_process_gets_the_same():
    show = "from guiderail.pipeline.tracking.objects import fingerprint; print(fingerprint(given))"
    command = [sys.executable, "-c", CELL + show]
    assert len({subprocess.check_output(command, env={"PYTHONHASHSEED": s}) for s in "12"}) == 1


def test_a_users_module_counts_as_it_is_in_memory_with_its_files(tmp_path, monkeypatch):
    (tmp_path / "prizes").mkdir()
    (tmp_path / "prizes/__init__.py").write_text("PRIZE = 1")
    monkeypatch.syspath_prepend(tmp_path)

    def make():
        import prizes

        return prizes.PRIZE, "named.txt"

    try:
        found = [fingerprint(make), fingerprint(make)]
        sys.modules["prizes"].PRIZE = 2
        for path in (None, tmp_path / "prizes/map.txt", tmp_path / "empty/named.txt"):
            path and path.write_text("#")
            found.append(fingerprint(make))
    finally:
        sys.modules.pop("prizes", None)
    assert (found[0], len(set(found))) == (found[1], 4)


@pytest.mark.parametrize(
    "code",
    [
        "given = lambda: globals()['x']",
        "import importlib; given = lambda: importlib.import_module('x')",
        "steps = (n for n in range(3)); given = lambda: next(steps)",
    ],
)
def test_what_no_name_leads_to_is_unknowable(code):
    exec(textwrap.dedent(code), names := {})
    with pytest.raises(UnknowableError):
        fingerprint(names["given"])
