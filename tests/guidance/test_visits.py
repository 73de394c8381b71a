"""What counts as met before, with known values, on the host and under `jit`."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from guiderail.guidance.visits import PLACES, ExactNovelty, NearNovelty, VisitCounts, resolution
from support import hall
from support.scripted import step_of
from support.toys import toy


@pytest.fixture(params=["host", "jit"])
def through(request):
    """Passes steps through a function of a state and a step, and gives a row for each step."""

    def results(init, function, steps):
        if request.param == "jit":
            steps = [jax.tree.map(jnp.asarray, s._replace(obs=None, info=None)) for s in steps]
            function = jax.jit(function)
        state, found = init(steps[0]), []
        for step in steps:
            state, result = function(state, step)
            found.append(result.tolist())
        return found

    return results


def episodes(*each):
    """The steps of one agent, from each episode's observations."""
    return [
        step_of([obs], episode=number, first=time == 0)
        for number, episode in enumerate(each)
        for time, obs in enumerate(episode)
    ]


def count(visits, step):
    return visits.visit(step, step.inputs[:, 0].astype(np.uint32))


def test_visits_are_counted_for_each_agent_apart(through):
    steps = [step_of(obs) for obs in ([7, 7], [7, 8], [8, 7], [7, 7])]
    assert through(VisitCounts.empty, count, steps) == [[1, 1], [2, 1], [1, 2], [3, 3]]


def test_the_count_starts_afresh_in_each_episode(through):
    found = through(VisitCounts.empty, count, episodes([5, 5, 5], [5, 5], [5]))
    assert np.ravel(found).tolist() == [1, 2, 3, 1, 2, 1]


def test_with_more_situations_than_slots_a_visit_may_be_forgotten_and_is_never_invented(through):
    first, again = np.reshape(
        through(VisitCounts.empty, count, episodes([*range(1500)] * 2)), (2, -1)
    )
    assert (set(first), set(again)) == ({1}, {1, 2})


def test_an_observation_is_new_unless_the_very_same_came_in_its_episode(through):
    novelty = ExactNovelty()
    steps = episodes([[0, 1], [1, 0], [0, 1], [1, 1], [1, 0], [0, 1.001]], [[0, 1]])
    found = through(novelty.init, novelty.is_new, steps)
    assert np.ravel(found).tolist() == [True, True, False, True, False, True, True]


def test_a_continuous_observation_is_new_beyond_the_radius_from_each_earlier_new_one(through):
    novelty = NearNovelty(widths=[10], radius=0.1)  # 1 in the observation's own unit
    found = through(novelty.init, novelty.is_new, episodes([0, 0.6, 1.2, 0.3, -0.9, 2.3], [0.1]))
    assert np.ravel(found).tolist() == [True, False, True, False, False, True, True]


def test_only_the_latest_places_are_remembered(through):
    novelty, path = NearNovelty(widths=[1], radius=1), [*range(0, 2 * (PLACES + 1), 2)]
    found = through(novelty.init, novelty.is_new, episodes([*path, path[1], path[0]]))
    assert found[-2:] == [[False], [True]]


def test_discrete_observations_need_no_resolution():
    assert resolution(toy(hall.Hall)) == {}


def test_slow_progress_through_continuous_observations_is_new(through):
    task = toy("MountainCar-v0", ("left", "idle", "right"), samples=1000)
    novelty, jitter = (
        NearNovelty(**resolution(task)),
        np.random.default_rng(0).normal(0, 1e-5, (100, 2)),
    )
    climb = [[x, 0.005] for x in np.arange(-0.5, 0.5, 0.005)]
    new = np.ravel(
        through(novelty.init, novelty.is_new, episodes([*np.add([-0.5, 0], jitter), *climb]))
    )
    assert new[:100].sum() == 1
    assert np.diff(np.flatnonzero(new[100:])).max() < 20
