"""The simulator, on states built by hand."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jax.tree_util import Partial

from guiderail.envs.wildfire import camera, fire, noise, rules, sight
from guiderail.envs.wildfire.island import (
    BARE,
    BURNING,
    BURNT,
    CENTRES,
    COLOURS,
    GREEN,
    SEA_COLOUR,
    VILLAGE_COLOUR,
    WET,
    region_at,
)
from guiderail.envs.wildfire.maps import Maps, X, Y
from guiderail.envs.wildfire.tasks import pay_for
from guiderail.studies.wildfire.datasets import make_maps
from guiderail.studies.wildfire.evaluation.pilots import random_pilot, scripted_pilot
from guiderail.studies.wildfire.guidance.intervention import Crew
from guiderail.studies.wildfire.learning import simulator
from guiderail.studies.wildfire.learning.flight import Flight
from guiderail.studies.wildfire.settings import Dataset, Scenario

step, init = jax.jit(rules.step), jax.jit(rules.init, static_argnums=2)
nearest_fire, flames_of = jax.jit(sight.nearest_fire), jax.jit(sight.flames_of)
FAR_FIRE = (-590, 590)


def cell(x, y):
    return int((y + 600) // 20), int((x + 600) // 20)


def land(fires=(FAR_FIRE,), height=50.0, dryness=0):
    """Flat, with ten trees in every cell, and the wind blowing to the right."""
    cells = np.full((60, 60), GREEN, np.int8)
    for place in fires:
        cells[cell(*place)] = BURNING
    every = np.ones((60, 60), np.int8)
    wind, village = np.float32([1, 0]), np.float32([300, -300])
    return Maps(every * np.float32(height), 10 * every, dryness * every, wind, village, cells)


class CheckedEnv:
    """Plane 0 is the one under test. The others circle out of the way."""

    def __init__(
        self, at=(0, 0), heading=0, tank=None, task=0, rewards="document", clock=0, **keys
    ):
        scenario = Scenario(task=task, level=1, planes=3, rewards=rewards)
        maps = Maps(*(layer[None] for layer in land(**keys)))
        pay = np.float32(pay_for(scenario.task, scenario.rewards))
        self.game = jax.device_put(rules.Game(maps, np.int32(scenario.task), pay))
        one = init(self.game, 0, 3, jax.random.key(0))
        one = one._replace(
            position=np.float32([at, (-300, -400), (-300, -400)]),
            heading=np.float32([heading, 0, 0]),
            tank=one.tank if tank is None else np.array([tank, True, True]),
            clock=np.int32(clock),
        )
        self.state = jax.tree.map(lambda leaf: np.asarray(leaf)[None], one)

    def step(self, steer=0.0, drop=False, times=1):
        for _ in range(times):
            actions = np.float32([[steer, 1, 1]]), np.array([[drop, False, False]])
            self.state, vector, reward = step(self.game, self.state, *actions)
        self.vector, self.rewards = np.asarray(vector[0, 0]), np.asarray(reward[0])
        return float(self.rewards[0])

    @property
    def position(self):
        return np.asarray(self.state.position[0, 0]).tolist()

    @property
    def cells(self):
        return np.asarray(self.state.forest.cells[0])

    @property
    def finished(self):
        return np.asarray(self.state.finished[0]).tolist()


def test_full_steering_turns_left_and_closes_a_circle_in_72_steps():
    env = CheckedEnv()
    env.step(steer=9, times=36)
    assert env.position == pytest.approx([-5, 114.52], abs=0.01)
    env.step(steer=9, times=36)
    assert env.position == pytest.approx([0, 0], abs=1e-3)


def test_the_vector():
    env = CheckedEnv(at=(70, -35), heading=90, fires=[(110, 10), (190, 10)])
    env.step()
    assert env.vector == pytest.approx(
        np.array([70, -30, 0, 750, 750, 110, 10, 750]) / 750, abs=1e-6
    )
    for x, seen in ((-150, 1), (-170, 0)):
        env = CheckedEnv(at=(-10, 0), fires=[(x, 150)])
        env.step()
        assert env.vector[5:] == pytest.approx([seen * x / 750, seen * 0.2, seen])


@given(st.integers(0, 10**6), st.sampled_from([0.001, 0.02, 0.5]))
def test_the_nearest_fire_is_the_one_that_a_plain_search_finds(seed, share):
    rng = np.random.default_rng(seed)
    cells = np.where(rng.uniform(size=(60, 60)) < share, BURNING + seed % 8, WET).astype(np.int8)
    planes = rng.uniform(-755, 755, (1, 50, 2)).astype(np.float32)
    places, seen = map(np.asarray, nearest_fire(flames_of(cells)[None], planes))
    for (x, y), place, sees in zip(planes[0], places[0], seen[0], strict=True):
        visible = (cells >= BURNING) & (abs(X - x) <= 150) & (abs(Y - y) <= 150)
        assert sees == visible.any()
        if sees:
            assert cells[cell(*place)] >= BURNING
            nearest = np.hypot(X - x, Y - y)[visible].min()
            assert np.hypot(*(place - (x, y))) == pytest.approx(nearest, abs=0.01)


@given(st.floats(-590, 590), st.floats(-590, 590), st.floats(0, 360))
def test_a_drop_wets_what_lies_within_30_of_a_line_60_long(x, y, heading):
    env = CheckedEnv(at=(x, y), heading=heading, fires=[])
    reward = env.step(drop=True)
    line = complex(*env.position) + np.linspace(0, 60, 601) * np.exp(1j * np.radians(heading))
    distance = abs((X + 1j * Y)[..., None] - line).min(axis=-1)
    clear = abs(distance - 30) > 0.01
    assert ((env.cells == WET) == (distance <= 30))[clear].all()
    assert reward == pytest.approx(
        10 * (env.cells == WET).sum() - 0.01, abs=10 * (~clear).sum() + 1e-3
    )
    assert env.vector[4] == 0


DROP = {"at": (-3, 2), "fires": [FAR_FIRE, (10, 10), (30, 10)]}  # wets 2 burning and 13 green cells


@pytest.mark.parametrize(
    ("task", "rewards", "paid"),
    [
        (0, "document", 20 * 5 + 130 - 0.01),
        (0, "shaped", 20 * 1000 + 13),
        (1, "document", 20 * 50 + 130 - 0.01),
        (2, "document", 20 * 5 + 5 * 130 - 0.01),
        (3, "document", 20 * 5 + 130 - 0.01 - 1 / 600),
        (4, "document", 20 * 5 + 130 - 0.01),
        (6, "document", 20 * 5 + 130),
    ],
)
def test_what_a_drop_pays(task, rewards, paid):
    env = CheckedEnv(task=task, rewards=rewards, **DROP)
    assert env.step(drop=True) == pytest.approx(paid, abs=1e-4 + 1e-7 * paid)
    assert env.finished == [task == 6, False, False]
    tally = rules.tally(env.game, jax.tree.map(lambda leaf: leaf[0], env.state))
    assert (3 * tally.trees_extinguished, 3 * tally.trees_prepared) == pytest.approx((20, 130))


@pytest.mark.parametrize(
    "keys",
    [{"tank": False}, {"height": 9.9}, {"at": (620, 0)}, {"task": 8}, {"task": 5, "tank": True}],
)
def test_a_drop_that_is_not_allowed_is_ignored(keys):
    env = CheckedEnv(**keys)
    env.step(drop=True)
    assert not (env.cells == WET).any()
    assert env.vector[4] == keys.get("tank", True)


@pytest.mark.parametrize(
    ("task", "rewards", "paid"),
    [(0, "document", 0.99), (0, "shaped", 0.1), (5, "document", 100 - 1 / 30)],
)
def test_an_empty_tank_fills_over_the_sea(task, rewards, paid):
    env = CheckedEnv(
        at=(0, -593), heading=270, tank=None if task else False, task=task, rewards=rewards
    )
    env.step()
    assert env.vector[4] == 0
    assert env.step() == pytest.approx(paid)
    assert (env.vector[4], env.finished[0]) == (1, task == 5)


def test_a_crash_costs_once_and_the_others_fly_on():
    env = CheckedEnv(at=(746, 0))
    assert env.step() == pytest.approx(-100.01)
    assert (env.step(steer=1), env.position) == (0, [751, 0])
    assert env.finished == [True, False, False]
    assert env.rewards[1] == pytest.approx(-0.01)


@pytest.mark.parametrize(("task", "start"), [(7, (-448, 590)), (8, (142, -300))])
def test_finding_is_paid_and_finishes_the_plane(task, start):
    env = CheckedEnv(at=(-433, 590) if task == 7 else start, heading=180 * (task == 7), task=task)
    assert (env.step(), env.finished[0]) == (0, False)
    assert (env.step(), env.finished[0]) == (100, True)


def test_the_fire_is_found_out_at_the_next_tick_and_every_flying_plane_is_paid():
    env = CheckedEnv(at=(-3, 2), fires=[(10, 10)])
    env.step(drop=True)
    env.step(steer=1, times=18)
    assert not any(env.finished)
    env.step()
    assert env.rewards == pytest.approx([9.99] * 3)
    assert all(env.finished)


@pytest.mark.parametrize(("task", "cost"), [(0, 50), (4, 500), (6, 0)])
def test_a_threat_to_the_village_costs_once(task, cost):
    env = CheckedEnv(fires=[(150, -450)], task=task)
    paid = [env.step(steer=1) for _ in range(60)]
    assert paid[19] - paid[18] == pytest.approx(-cost)
    assert sum(paid) == pytest.approx(60 * paid[0] - cost)


def test_the_time_limit_ends_an_episode_and_finishes_no_plane():
    env = CheckedEnv(clock=2999)
    env.step()
    assert (rules.is_over(env.state).item(), any(env.finished)) == (True, False)
    assert (env.step(), env.position) == (0, [5, 0])


def test_each_burning_neighbour_tries_with_a_twentieth_for_each_condition():
    one = land(fires=[(10, 10)], dryness=2)
    row, column = cell(10, 10)
    one.height[row + 1, column] += 1
    around = np.asarray(fire.chance_of_catching(one.cells, one))[
        row - 1 : row + 2, column - 1 : column + 2
    ]
    assert around == pytest.approx(0.05 * np.array([[2, 2, 3], [2, 0, 3], [2, 3, 3]]), abs=1e-6)
    one.cells[row, column + 2] = BURNING
    assert fire.chance_of_catching(one.cells, one)[row, column + 1] == pytest.approx(1 - 0.85 * 0.9)


@pytest.mark.slow
def test_fire_takes_only_green_cells_at_that_chance_and_lasts_eight_ticks():
    one = land(fires=[(10, 10)], dryness=3)
    row, column = cell(10, 10)
    one.cells[row + 1, column - 1 : column + 2] = WET, BARE, BURNT
    spread = jax.jit(jax.vmap(fire.spread, (0, None, None, 0)))
    cells, caught = np.repeat(one.cells[None], 2000, axis=0), None
    for tick in range(8):
        assert (cells[:, row, column] >= BURNING).all()
        cells = np.asarray(spread(cells, one, np.uint32([1, tick]), np.arange(2000)))
        caught = caught or (cells[:, row, column + 1] == BURNING).mean()
    assert caught == pytest.approx(0.2, abs=0.03)
    assert (cells[:, row, column] == BURNT).all()
    assert (cells[:, row + 1, column - 1 : column + 2] == (WET, BARE, BURNT)).all()


def test_luck_is_uniform_and_its_neighbours_are_unrelated():
    counts = jnp.arange(300)[:, None], jnp.arange(300)
    draws = np.array([noise.uniform(np.uint32([seed, 5000]), *counts) for seed in (0, 1)])
    assert np.histogram(draws, 10, (0, 1))[0] == pytest.approx([18_000] * 10, rel=0.03)
    for shift in ((1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (0, 1, -1)):
        assert (
            abs(np.corrcoef(draws.ravel(), np.roll(draws, shift, (0, 1, 2)).ravel())[0, 1]) < 0.012
        )


def test_the_image_has_the_heading_up():
    env = CheckedEnv(at=(450, -300), heading=0, fires=[(550, -210)])
    image = np.asarray(camera.images(env.game, env.state))
    assert (image.shape, image.dtype) == ((1, 3, 42, 42, 3), np.float32)
    pixels = np.round(255 * image[0, 0])
    for place, colour in {
        (0, 21): SEA_COLOUR,
        (41, 21): VILLAGE_COLOUR,
        (8, 10): BURNING,
        (8, 31): GREEN,
    }.items():
        assert (pixels[place] == COLOURS[colour]).all()


@pytest.mark.parametrize(("level", "relief"), [(1, 40), (5, 90), (10, 150)])
def test_maps(level, relief):
    maps, unseen = (
        make_maps(Dataset(level=level, random_village=True, phase=phase, count=16))
        for phase in ("train", "test")
    )
    assert maps.height.max() == pytest.approx(relief)
    assert not {m.tobytes() for m in maps.height} & {m.tobytes() for m in unseen.height}
    assert not maps.trees[(maps.height < 10) | (maps.height > 100)].any()
    for one in map(Maps._make, zip(*maps, strict=True)):
        from_village = np.hypot(CENTRES - one.village[0], CENTRES[:, None] - one.village[1])
        assert not one.trees[from_village <= 100].any()
        assert 1 <= (one.cells == BURNING).sum() <= 9
        assert from_village[one.cells == BURNING].max() > 300


def test_several_fires_start_far_apart_and_the_lookout_names_their_regions():
    maps = make_maps(Dataset(level=1, random_village=False, phase="test", count=16, fires=2))
    reported = sight.burning_regions(jax.vmap(sight.flames_of)(maps.cells))
    for cells, burns in zip(maps.cells, reported, strict=True):
        first, second = CENTRES[np.argwhere(cells == BURNING)[:, ::-1]]
        assert abs(first - second).max() > 500
        assert set(np.flatnonzero(burns)) == {region_at(first), region_at(second)}


def flown(pilot, level=1, planes=3, num_envs=64):
    maps = make_maps(Dataset(level=level, random_village=False, phase="test", count=64))
    scenario = Scenario(task=0, level=level, planes=planes, rewards="shaped")
    options = {"maps": maps, "num_envs": num_envs, "on_host": False}
    with simulator.opened(scenario, "test", 0, False, **options) as backend:
        return pd.DataFrame(Flight(backend, Crew(), on_host=False).test(pilot, 64))


@pytest.mark.slow
@pytest.mark.parametrize("level", [1, 5, 10])
def test_an_untouched_fire_seldom_dies_and_mostly_nears_the_village(level):
    circling = Partial(lambda *_: np.tile(np.float32([1, 0]), (64, 3, 1)))
    means = flown(circling, level).mean()
    assert 0.05 <= means["fire_out"] <= 0.35
    assert 0.70 <= means["village_threatened"] <= 0.97


@pytest.mark.slow
def test_the_random_pilot_crashes_and_the_scripted_one_ends_most_fires():
    random, scripted = flown(random_pilot(0)).mean(), flown(scripted_pilot).mean()
    assert random["crashes"] >= 0.9
    assert random["trees_extinguished"] <= 5
    assert scripted["crashes"] <= 0.05
    assert scripted["trees_extinguished"] >= 450
    assert scripted["fire_out"] >= 0.7


@pytest.mark.slow
def test_six_planes_fly_every_episode_once_in_fewer_worlds():
    episodes = flown(random_pilot(0), planes=6, num_envs=24)
    assert sorted(episodes["episode"]) == list(range(64))
    assert (episodes["crashes"] == 1).mean() > 0.9
