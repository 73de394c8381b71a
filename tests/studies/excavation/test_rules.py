from functools import partial

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guiderail.envs.excavation import bits, crew, machine, rewards, rules, sight, starts
from guiderail.envs.excavation.generators import generate
from guiderail.envs.excavation.machine import BUCKET, FORWARD, WAIT
from guiderail.envs.excavation.rules import State
from guiderail.envs.excavation.site import Map
from guiderail.studies.excavation.evaluation import fleet
from guiderail.studies.excavation.evaluation.episode import Case, Episode
from guiderail.studies.excavation.guidance.partition import Partition, Region, centred

LONGEST = 501
TIE = 0.0006875  # what the original sometimes charges at exactly 2.5 cells from an axis


def alone(map, pose):
    return State(*rules.site_and_ground(map), rules.machines_at(np.array(pose)))


@jax.jit
def replay(state, actions):
    """What is seen before each action, and what the action then earns."""

    def one(before, action):
        after, effect = rules.step(before, action)
        success, seen = rules.succeeded(after), sight.observe(before)
        earned = partial(rewards.reward, before, action, effect, success)
        reach = jax.numpy.asarray(rules.WORKSPACES)[before.machine.arm]
        return after, {
            "pose": seen.agent[:4],
            "load": seen.agent[5],
            "local": seen.local,
            "history": seen.history,
            **dict(zip(("traversability", "target", "dumpable"), seen.maps, strict=True)),
            "terrain": rules.terrain(before.ground),
            "workspace": bits.unpack(bits.placed(reach, before.machine.at, before.site.dig)),
            "action_mask": rules.allowed(before, rules.surroundings(before)),
            "success": success,
            "dense": earned(sparse=False),
            "sparse": earned(sparse=True),
        }

    return jax.lax.scan(one, state, actions)[1]


def played(state, actions):
    padded = np.array([*actions, *[WAIT] * (LONGEST + 1 - len(actions))], np.int32)
    return {
        key: rows[: len(actions) + 1] for key, rows in jax.device_get(replay(state, padded)).items()
    }


def test_the_shapes_have_the_stated_cells():
    assert machine.FOOTPRINTS.sum(axis=(1, 2)).tolist() == [32, 51, 54] * 4
    assert machine.WORKSPACES.sum(axis=(1, 2)).tolist() == [68, 69, 69] * 4
    assert machine.CORNERS[1].tolist() == [[1, -5], [5, -2], [1, 6], [-5, 4]]
    assert not (machine.FOOTPRINTS & machine.RING).any()


@pytest.mark.slow
@pytest.mark.reference
def test_every_excavation_trace_replays_cell_for_cell(reference):
    for path in reference("terra/traces/*.npz"):
        with np.load(path, allow_pickle=False) as file:
            trace = dict(file)
        axes = trace["axes"] if trace["trench_reward"] else np.zeros((0, 3))
        layers = trace["target"], trace["obstacle"], trace["dumpable_init"], trace["terrain"][0]
        ours = played(alone(Map(*layers, axes), trace["pose"][0, :3]), trace["action"])
        for key in (
            "pose",
            "load",
            "terrain",
            "traversability",
            "dumpable",
            "workspace",
            "action_mask",
            "local",
        ):
            assert np.array_equal(ours[key], trace[key]), (path.name, key)
        assert (ours["target"] == trace["target"]).all()
        assert np.array_equal(ours["success"][:-1], trace["success"]), path.name
        timed_out = np.arange(len(trace["action"])) >= trace["max_steps"]
        assert np.array_equal(ours["success"][:-1] | timed_out, trace["done"])
        error = ours["sparse" if trace["sparse"] else "dense"][:-1] - trace["reward"]
        assert (
            np.isclose(error, 0, atol=1e-5)
            | trace["reward_tie"] & np.isclose(error, TIE, atol=1e-5)
        ).all()


def test_a_load_past_127_is_kept_whole_and_a_wait_is_remembered_as_0(site):
    map = site()
    map.terrain[30:34, 40:44] = 100
    seen = played(alone(map, (32, 32, 0)), [BUCKET, 4, WAIT, 4, 4, BUCKET])
    assert seen["load"].tolist() == [0, *[1600] * 5, 0]
    assert seen["history"][-1].tolist() == [6, 4, 4, 0, 4]
    heap = seen["terrain"][-1][seen["workspace"][-1]]
    assert heap.tolist() == [24] * 36 + [23] * 32


def crew_on(laptop, map, regions, seed=0, **changes):
    working = laptop.working(laptop.arms["unguided"]).model_copy(
        update={"machines": len(regions)} | changes
    )
    return Episode(Case("any", 1, map, Partition(regions), (seed,)), working, confined=True).crew


@jax.jit
def wander(shared, actions):
    def turn(shared, move):
        shared, _ = crew.step(
            shared, move[0], jax.numpy.where(shared.active[move[0]], move[1], WAIT)
        )
        return shared, (rules.terrain(shared.ground), shared.machines, shared.active)

    return jax.lax.scan(turn, shared, actions)[1]


@pytest.mark.parametrize(
    "level", ["foundations_large", pytest.param("site_128", marks=pytest.mark.slow)]
)
@settings(max_examples=12)
@given(seed=st.integers(0, 10**6))
def test_soil_is_conserved_and_machines_never_overlap(laptop, level, seed):
    map, rng = generate(level, 9, seed), np.random.default_rng(seed)
    half, last = map.size // 2, map.size - 1
    boxes = [(r, c, r + half + 7, c + half + 7) for r in (0, half - 8) for c in (0, half - 8)]
    regions = tuple(
        Region(box, (half + rng.integers(-8, 8), half + rng.integers(-8, 8))) for box in boxes
    )
    moves = np.column_stack([np.arange(400) % 4, rng.choice([0, 0, 1, 2, 3, 4, 5, 6, 6], 400)])
    terrains, machines, active = jax.device_get(wander(crew_on(laptop, map, regions, seed), moves))
    assert (terrains.sum(axis=(1, 2)) + machines.load.sum(axis=1) == 0).all()
    assert not terrains[:, map.obstacle].any()
    assert (map.target[terrains[-1] < 0] == -1).all()
    assert len(np.unique(machines.at, axis=0)) > 1
    for terrain, at, base, there in zip(terrains, machines.at, machines.base, active, strict=True):
        taken = (map.obstacle | (terrain != 0)).astype(int)
        for slot in np.flatnonzero(there):
            under = starts.body((*at[slot], base[slot]))
            taken[under] += 1
            assert 0 <= np.min(under) <= np.max(under) <= last
            assert map.size == 64 or regions[slot].cells(map.size)[under].all()
        assert taken.max() == 1


def test_a_machine_sees_every_ditch_as_its_own_and_keeps_off_the_rest(laptop, site):
    map = site((10, 38, 50, 44))
    regions = (Region((0, 0, 31, 63), (28, 30)), Region((32, 0, 63, 63), (34, 40)))
    crews = rules.stacked([crew_on(laptop, map, regions)])
    crews, _ = fleet.step(crews, 0, [0], np.array([BUCKET]))
    dug = fleet.snapshot(crews, 0, map).map.terrain < 0
    assert dug[:32].any()
    assert not dug[32:].any()
    crews, _ = fleet.step(crews, 1, [0], np.array([FORWARD]))
    second = jax.tree.map(lambda leaf: np.asarray(leaf)[0], crews)
    traversability, target, dumpable = jax.jit(lambda c: sight.observe(crew.view(c, 1)).maps)(
        second
    )
    assert np.array_equal(target < 0, dug | map.work & regions[1].cells(64))
    assert not dumpable[:32][map.work[:32]].any()
    assert (traversability[starts.body((28, 30, 0))] == 1).all()
    assert not traversability[10:20].any()


def test_a_cell_in_two_regions_can_go_to_the_nearer_machine_alone(laptop, site):
    regions = (Region((0, 0, 63, 63), (10, 10)), Region((0, 0, 63, 63), (10, 51)))
    shared, apart = (
        bits.unpack(crew_on(laptop, site((30, 20, 32, 40)), regions, exclusive=exclusive).owned)
        for exclusive in (False, True)
    )
    assert shared.all()
    assert apart[0, :, :31].all()
    assert np.array_equal(apart[1], ~apart[0])


def test_on_a_large_site_terras_network_sees_its_region_in_the_corner_of_a_window(laptop, site):
    map, region = site((90, 80, 95, 99), (5, 5, 9, 9), size=128), centred((70, 75, 119, 127))
    shared = crew_on(laptop, map, (region,))
    seen = jax.jit(lambda c: sight.observe(crew.cropped(crew.view(c, 0), c.origins[0])))(shared)
    traversability, target, dumpable = np.asarray(seen.maps)
    inside = np.pad(np.ones((50, 53), bool), ((0, 14), (0, 11)))
    assert seen.agent[:2].tolist() == [25, 26]
    assert np.array_equal(target, site((20, 5, 25, 24)).target)
    assert np.array_equal(traversability == 1, ~inside)
    assert np.array_equal(dumpable, inside)
