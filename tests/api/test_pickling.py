"""Code as a notebook holds it. Any change must show, and running it again must not."""

import subprocess
import sys
from pathlib import Path

import pytest

from guiderail.api.pickling import Digest
from guiderail.api.user_code import Code
from guiderail.pipeline.reads.places import Places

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
        return cached(action), helper(), Options(), self.unused

class Teller:
    def __init__(self): self.mood = 118
    def tell(self): return self.mood + 119

gymnasium.registry.pop("Mine-v0", None)
gymnasium.register("Mine-v0", entry_point=Env, max_episode_steps=120, kwargs={"a": 121})

def closure(n): return lambda: (n, gymnasium.make("Mine-v0"))

def described(x: typing.Literal[125]):
    "Now 126."

wrapped = functools.update_wrapper(functools.partial(helper, y=124), helper)
vector = np.vectorize(lambda x: x + 127, excluded=[128])
given = [closure(122), functools.partial(print, 123), Teller().tell, wrapped, described, vector]
"""


def digest_of(value):
    return Digest(value, Places()).text


def of(cell):
    names = {"__name__": "__main__"}
    exec(cell, names)
    try:
        return digest_of(names["given"])
    finally:
        names["gymnasium"].registry.pop("Mine-v0")


def test_each_number_that_can_be_reached_counts_and_no_other():
    before = of(CELL)
    assert [n for n in range(101, 129) if of(CELL.replace(str(n), "777")) == before] == []
    assert of("\n\n# A comment.\n" + CELL.replace("900", "901")) == before


@pytest.mark.slow
def test_another_process_in_another_folder_gets_the_same():
    show = """
import attrs, flax.linen, jax, pathlib, pydantic, threading, torch
from guiderail.api.pickling import Digest, Places
torch.manual_seed(0)
class Net(flax.linen.Module): width: int = 2
class Keys(pydantic.BaseModel, typing.Generic[typing.TypeVar("T")]): width: int = 2
given += [Net, Keys, attrs.make_class("Pair", ["a"], frozen=True), threading.Lock()]
given += [torch.nn.Linear(2, 2), jax.jit(helper), pathlib.Path("map.txt").absolute()]
print(Digest(given, Places()).text)
"""
    command = [sys.executable, "-c", CELL + show]
    found = set()
    for seed in "12":
        Path(seed).mkdir()
        found.add(subprocess.check_output(command, cwd=seed, env={"PYTHONHASHSEED": seed}))
    assert len(found) == 1


def test_a_users_module_counts_as_it_is_in_memory(tmp_path, monkeypatch):
    (tmp_path / "prizes.py").write_text("PRIZE = 1")
    monkeypatch.syspath_prepend(tmp_path)
    exec("def make():\n import prizes\n return prizes.PRIZE", names := {"__name__": "__main__"})
    try:
        found = [names["make"]() and digest_of(names["make"]) for _ in range(2)]
        sys.modules["prizes"].PRIZE = 2
        assert found[0] == found[1] != digest_of(names["make"])
    finally:
        sys.modules.pop("prizes")


def test_a_scripts_change_to_an_installed_modules_constant_counts(monkeypatch):
    from minigrid.core import constants

    before = digest_of(constants)
    monkeypatch.setattr(constants, "TILE_PIXELS", 7)
    assert digest_of(constants) != before


def test_a_scripts_change_to_an_installed_environment_counts(monkeypatch):
    from gymnasium.envs.toy_text import frozen_lake

    found = [digest_of("FrozenLake-v1"), digest_of("FrozenLake-v1")]
    monkeypatch.setitem(frozen_lake.MAPS, "4x4", ["SG"])
    found.append(digest_of("FrozenLake-v1"))
    monkeypatch.setattr(frozen_lake.FrozenLakeEnv, "close", lambda self: None)
    assert (found[0], len({*found, digest_of("FrozenLake-v1")})) == (found[1], 3)


@pytest.mark.parametrize(
    ("source", "why"),
    [
        ("given = lambda: globals()['x']", "it uses `globals`"),
        ("steps = (n for n in range(3)); given = lambda: next(steps)", "it cannot be pickled"),
        ("given = lambda net: net.eval()", None),
    ],
)
def test_what_no_pickle_holds_is_new_each_time(source, why, caplog):
    exec(source, names := {"__name__": "__main__"})
    (code := Code()).named_in({"describe": names["given"]})
    assert (code.states() != code.states()) == bool(why)
    assert why in caplog.text if why else not caplog.text
