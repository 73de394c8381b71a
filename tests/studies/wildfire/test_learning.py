import os
import signal
from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest

from guiderail.errors import Terminated
from guiderail.rl import ppo
from guiderail.studies.wildfire.datasets import make_maps
from guiderail.studies.wildfire.guidance.guides import guide_for
from guiderail.studies.wildfire.learning import backends, policy
from guiderail.studies.wildfire.learning import training as learning
from guiderail.studies.wildfire.learning.flight import Range
from guiderail.studies.wildfire.learning.policy import Policy

as_batch = jax.jit(learning.as_batch, static_argnums=(0, 1))
judge = jax.jit(learning.evaluate, static_argnums=0)
FOUR_MAPS = {"train_maps": 4}  # as many as it tests on, so that one compiled step does for both


def training(config, arm, **changes):
    arm = config.arms_to_run[arm]
    return config.training(arm, next(config.scenarios(arm)), (0,)).model_copy(update=changes)


def opened(config, settings, phase="train", count=None, watch=None):
    maps, count = make_maps(config.dataset(1, phase)), count or settings.ppo.num_envs
    with backends.opened(
        settings.scenario, maps, phase, 0, count=count, camera=settings.network.camera
    ) as backend:
        return Range(backend, guide_for(settings.control, {}, None, phase, 0), watch)


def place(folder):
    folder.mkdir(exist_ok=True)
    return SimpleNamespace(seed=0, checkpoints=folder, events=folder / "events")


@pytest.fixture(scope="module")
def flown(shipped):
    """A new policy's first 400 steps under the rule, as a batch in any `override_mode`."""
    config = shipped("smoke").model_copy(update=FOUR_MAPS)
    settings = training(config, "scripted")
    where, params = opened(config, settings), policy.new_params(settings.network, jax.random.key(0))
    flight, pilot = where.start(), Policy(settings.network, params).pilot("train", 0)
    flight, trace, _ = where.fly(flight, pilot, 400, traced=True)

    def batch(mode, change=lambda rollout: rollout):
        rollout = learning.as_rollout(trace, flight.view, mode, 0.01)
        rollout = change(jax.tree.map(np.array, rollout))
        return as_batch(settings.network, settings.ppo, params, rollout)

    @jax.jit
    def slope(batch):
        def loss(params):
            judged = learning.evaluate(settings.network, params, batch.inputs)
            return ppo.loss(judged, batch, settings.ppo, ppo.Coefficients(0, 0.01, 0))

        return jax.grad(loss)(params)["params"]

    overridden = np.ravel(trace.moves.overridden)
    assert 0.1 < overridden.mean() < 0.9
    judged = partial(judge, settings.network, params)
    return SimpleNamespace(
        batch=batch, slope=slope, judged=judged, overridden=overridden, views=trace.views
    )


def ratios(flown, batch):
    return np.exp(flown.judged(batch.inputs).log_prob - batch.log_prob)


def size(tree):
    return sum(float(abs(leaf).sum()) for leaf in jax.tree.leaves(tree))


@pytest.mark.parametrize("arm", ["unguided", "scripted"])
def test_the_compiled_loop_flies_as_single_steps_do(shipped, arm):
    config = shipped("smoke").model_copy(update=FOUR_MAPS)
    settings = training(config, arm)
    params = policy.new_params(settings.network, jax.random.key(0))
    pilot = Policy(settings.network, params).pilot("train", 0)
    (trace, ended), (wanted, wanted_ends) = (
        where.fly(where.start(), pilot, 700, traced=True)[1:]
        for where in (opened(config, settings), replace(opened(config, settings), every_step=True))
    )
    assert [step for step, _ in ended] == [step for step, _ in wanted_ends] != []
    for (_, episode), (_, same) in zip(ended, wanted_ends, strict=True):
        assert episode == pytest.approx(same, rel=1e-3)
    jax.tree.map(partial(np.testing.assert_allclose, atol=2e-3), trace, wanted)


def test_under_mask_every_ratio_in_the_loss_starts_at_one(flown):
    batch = flown.batch("mask")
    assert (np.asarray(batch.chosen) == ~flown.overridden).all()
    assert abs(ratios(flown, batch)[batch.chosen & batch.counts] - 1).max() < 1e-4


def test_under_upstream_most_overridden_steps_start_outside_the_clip(flown):
    batch = flown.batch("upstream")
    assert batch.chosen.all()
    assert (abs(ratios(flown, batch)[flown.overridden] - 1) > 0.2).mean() > 0.5


def test_overridden_steps_teach_the_critic_and_only_under_imitate_the_actor(flown):
    masked, imitating = (
        flown.slope(flown.batch(mode)._replace(counts=flown.overridden))
        for mode in ("mask", "imitate")
    )
    assert size(masked["actor"]) == size(masked["log_sigma"]) == size(imitating["log_sigma"]) == 0
    assert size(masked["critic"]) == size(imitating["critic"]) > 0
    # A new policy's mean is near zero, so the last bias has the slope of 0.1 * (0 - steer)^2.
    steer = np.asarray(flown.batch("mask").inputs.steer) * flown.overridden
    assert imitating["actor"]["Dense_2"]["bias"].tolist() == pytest.approx(
        [-0.2 * steer.mean(), 0], abs=2e-3
    )


def test_a_crashed_planes_later_steps_do_not_count(flown):
    crashed = np.ravel(abs(flown.views.vector[..., :2]).max(axis=-1) >= 1)
    assert crashed.any()
    assert not np.asarray(flown.batch("mask").counts)[crashed].any()


@pytest.mark.parametrize("for_good", [True, False])
def test_only_the_time_limit_bootstraps(flown, for_good):
    def end_at_step_five(rollout):
        rollout.flying[5], rollout.finished[4] = False, for_good
        rollout.reward[4:] = 1
        return rollout

    batch = flown.batch("mask", end_at_step_five)
    values, targets = (
        np.array(a).reshape(400, -1) for a in (flown.judged(batch.inputs).value, batch.target)
    )
    assert targets[4] == pytest.approx(1 + 0.995 * values[5] * (not for_good), abs=1e-5)


@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_policy_and_curve(shipped, tmp_path):
    config = shipped("smoke").model_copy(update=FOUR_MAPS)
    settings = training(config, "scripted", steps=9600)
    whole, curve = learning.learn(place(tmp_path / "whole"), settings, opened(config, settings))

    def stop_soon(_, flight):
        if flight.view.clock.max() > 250:
            os.kill(os.getpid(), signal.SIGTERM)

    with pytest.raises(Terminated):
        learning.learn(
            place(tmp_path / "broken"), settings, opened(config, settings, watch=stop_soon)
        )
    resumed, again = learning.learn(place(tmp_path / "broken"), settings, opened(config, settings))
    resumed.save(tmp_path / "policy")
    assert jax.tree.all(
        jax.tree.map(np.array_equal, whole.params, Policy.load(tmp_path / "policy").params)
    )
    assert curve["tasks_issued"].sum() > 0
    assert curve.equals(again)


@pytest.mark.slow
def test_the_baselines_cnn_learns_from_the_image(shipped, tmp_path):
    config = shipped("wildfire_baseline").model_copy(update={"train_maps": 2})
    small = config.ppo.model_copy(update={"envs": 2, "steps": 8, "minibatches": 1})
    settings = training(config, "unguided", steps=96, ppo=small)
    trained, curve = learning.learn(place(tmp_path), settings, opened(config, settings))
    first = policy.new_params(settings.network, jax.random.key(0))
    for tower in ("actor", "critic"):
        before, after = (
            params["params"][tower]["Conv_0"]["kernel"] for params in (first, trained.params)
        )
        assert 0 < abs(after - before).max() < 0.01
    assert curve.empty


@pytest.mark.slow
@pytest.mark.optimised
def test_half_the_laptops_budget_learns_to_stay_aloft_and_put_trees_out(shipped, tmp_path):
    config = shipped("laptop")
    settings = training(config, "unguided_document", steps=1_500_000)
    trained, _ = learning.learn(place(tmp_path), settings, opened(config, settings))
    new = Policy(settings.network, policy.new_params(settings.network, jax.random.key(0)))
    before, after = (
        pd.DataFrame(opened(config, settings, "test").test(each.pilot("test", 0), 64)).mean()
        for each in (new, trained)
    )
    # One seed's scores move with the processor, so they are judged against an untrained policy's.
    assert after["crashes"] < before["crashes"] / 2
    assert after["trees_extinguished"] > 100 * before["trees_extinguished"]
