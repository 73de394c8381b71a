"""Where episodes end, and what is said of it."""

import gymnasium
import gymnax
import pandas as pd
import pytest
from gymnasium import spaces
from gymnasium.wrappers import MaxAndSkipObservation
from gymnax.wrappers import FlattenObservationWrapper, LogWrapper

from guiderail import GuiderailError
from guiderail.envs.adapters.contract import doubts
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.success import UsualSuccess
from guiderail.report import Evidence
from guiderail.studies.gymnasium.changes import changes
from support.given import always, jitted_steps, played, transitions
from support.toys import Relay, toy


class Clock(gymnasium.Env):
    """It ends at step `end`, and truncates at one of the steps `stops`."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def __init__(self, end=0, stops=(0,)):
        self.end, self.stops = end, stops

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.stop = 0, self.np_random.choice(self.stops)
        return 0, {}

    def step(self, action):
        self.time += 1
        return 0, float(self.time == self.end), self.time == self.end, self.time == self.stop, {}


def unnamed(make, **keys):
    """A task whose actions go by their numbers."""
    return toy(make, actions=(), **keys)


def unsurveyed(make, **keys):
    return unnamed(make, **keys).knowing(usual_success=UsualSuccess())


def said(episodes, random=None):
    players = (episodes if random is None else random).assign(player="random")
    return dict(changes(Evidence({"episodes": episodes, "yardsticks": players}, {}, None)))


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: gymnasium.make("MountainCar-v0"), 230),
        (lambda: gymnasium.make("MountainCar-v0"), 30),
        (lambda: MaxAndSkipObservation(gymnasium.make("MountainCar-v0"), 4), 230),
        ("gymnax:MountainCar-v0", 230),
        ("minigrid:MiniGrid-Empty-5x5-v0", 130),
        ("minigrid:BabyAI-PickupDist-v0", 130),
        ("mpe2:simple_spread_v4", 40),
    ],
)
def test_max_episode_steps_replaces_the_environments_own_limit(make, limit):
    rows = played(unnamed(make, max_episode_steps=limit))
    assert rows["steps"].tolist() == [limit] * 2
    assert said(rows) == {
        "episodes_cut": f"`max_episode_steps` cut 2 of 2 test episodes at step {limit}."
    }


@pytest.mark.parametrize(("stops", "refused"), [((7,), True), ((3, 5, 7, 9), False)])
def test_a_limit_that_cannot_be_lifted_is_refused_and_other_truncations_are_named(stops, refused):
    task = unnamed(lambda: Clock(stops=stops), max_episode_steps=20, samples=300)
    if refused:
        with pytest.raises(GuiderailError, match="at step 7 by a limit of its own"):
            played(task)
    else:
        assert list(said(played(task))) == ["own_limit"]


def test_a_long_episode_is_played_to_its_end():
    rows = played(unnamed(lambda: Clock(end=12_000)))
    assert (rows["return"].tolist(), said(rows)) == ([1, 1], {})


def test_guiderails_own_limit_is_named_and_yields_to_a_known_one(monkeypatch):
    monkeypatch.setattr(EnvSpec, "LONGEST", 10)
    # Random play refuses an environment that never ends, so these have had none.
    cut, whole = (played(unsurveyed(make)) for make in (Clock, lambda: Clock(end=10)))
    assert "guiderail cut 2 of 2 test episodes at step 10" in said(cut)["episodes_cut"]
    assert "2 of 2 episodes of random play" in said(whole, random=cut)["episodes_cut"]
    assert said(whole) == {}
    assert played(unsurveyed("minigrid:MiniGrid-Empty-5x5-v0"))["steps"].tolist() == [100] * 2


@pytest.mark.parametrize(("masks", "findings"), [(True, ["mask_obeyed"]), (False, [])])
def test_an_obeyed_mask_is_named(masks, findings):
    assert list(said(played(unnamed("Taxi-v4", masks=masks)))) == findings


def test_a_recorded_score_and_a_passing_success_are_named():
    columns = {"reward_sum": [1, None], "lives_lost": [None, 2], "success": [1, 1]}
    found = said(pd.DataFrame(columns | {"success_at_end": [1, 0]}))
    assert list(found) == ["recorded_score", "whole_games", "success_at_any_step"]
    assert "alone gives 0.5" in found["success_at_any_step"]
    assert said(pd.DataFrame({"success": [1, 0], "success_at_end": [1, 0]})) == {}


class Latecomer(Relay):
    """The second agent joins after the first step."""

    def reset(self, seed=None, options=None):
        observations, _ = super().reset(seed)
        self.agents = ["first"]
        return {"first": observations["first"]}, {}

    def step(self, actions):
        self.steps += 1
        ends = dict.fromkeys(self.possible_agents, self.steps == 3)
        self.agents = [name for name, ended in ends.items() if not ended]
        return dict.fromkeys(ends, 1), {}, ends, {}, {name: {"success": True} for name in ends}


def test_an_agent_that_joins_later_keeps_nothing_of_the_last_episode():
    task = unnamed(Latecomer)
    assert doubts(task.env) == []
    starts = [one.step for one in transitions(task, always(0), episodes=6)[3::3]]
    assert all((s.active.tolist(), s.info[1]) == ([True, False], {}) for s in starts)
    # Its last observation was always 1. Until it joins, it borrows the other agent's.
    assert {tuple(start.obs) for start in starts} == {(0, 0), (1, 1)}


def wrapped_catch():
    env, params = gymnax.make("Catch-bsuite")
    return LogWrapper(FlattenObservationWrapper(env)), params


def has_landed(board):
    """The ball is in the last row, with the paddle."""
    return not board.ravel()[:-5].any()


@pytest.mark.parametrize("make", ["gymnax:Catch-bsuite", wrapped_catch])
def test_gymnaxs_last_observation_is_of_its_own_episode(make):
    steps = [
        one.next_step for one in transitions(unnamed(make, goals={"a": has_landed}), always(0))
    ]
    assert [step.achieved.tolist() for step in steps[-2:]] == [[[False]], [[True]]]
    assert has_landed(jitted_steps(unnamed(make), 0)[-1].obs[0])
