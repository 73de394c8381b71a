import os
import signal
from functools import partial
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest

from guiderail.envs.wildfire.island import MAX_STEPS
from guiderail.errors import Terminated
from guiderail.rl import learner, ppo
from guiderail.studies.wildfire.datasets import make_maps
from guiderail.studies.wildfire.guidance.guides import crew_for
from guiderail.studies.wildfire.guidance.intervention import Crew, OnReports
from guiderail.studies.wildfire.guidance.rule import rule
from guiderail.studies.wildfire.learning import flight
from guiderail.studies.wildfire.learning import training as learning
from guiderail.studies.wildfire.learning.policy import FIRST_LOG_SIGMA, Policy, actor_critic

as_batch = jax.jit(learner.as_batch, static_argnums=(0, 1))
FOUR_MAPS = {"train_maps": 4}


def training(config, arm, **changes):
    arm = config.arms_to_run[arm]
    return config.training(arm, next(config.scenarios(arm)), (0,)).model_copy(update=changes)


def opened(config, settings, phase="train", crew=None):
    crew = crew or crew_for(settings.control, {}, None, phase, 0)
    options = {"count": settings.ppo.num_envs, "camera": settings.network.camera}
    maps = make_maps(config.dataset(settings.scenario, phase))
    with flight.opened(settings.scenario, maps, phase, 0, crew, **options) as flying:
        return flying


def new_params(settings):
    return actor_critic(settings.network).init(jax.random.key(0), settings.ppo.gamma)


def trainer_for(settings, flying, steps):
    network, ppo = (
        actor_critic(settings.network),
        settings.ppo.model_copy(update={"num_steps": steps}),
    )
    return learner.Trainer(flying.rollouts(network.act, network.value), network, ppo, 0, 1)


def place(folder):
    folder.mkdir(exist_ok=True)
    return SimpleNamespace(seed=0, checkpoints=folder, events=folder / "events")


@pytest.fixture(scope="module")
def flown(shipped):
    """A new policy's first 400 steps under the rule, as a batch in any `override_mode`."""
    config = shipped("smoke").model_copy(update=FOUR_MAPS)
    settings = training(config, "scripted")
    network, params = actor_critic(settings.network), new_params(settings)
    trainer = trainer_for(settings, opened(config, settings), 400)
    rollout, noise = trainer.collect(params, 0)

    def batch(mode):
        experience = learning.with_overrides(trainer.experience(rollout, noise, 100), rollout, mode)
        return as_batch(network, settings.ppo, params, experience)

    @jax.jit
    def slope(batch):
        def loss(params):
            judged = network.evaluate(params, batch.inputs)
            return ppo.loss(judged, batch, settings.ppo, ppo.Coefficients(0, 0.01, 0))

        return jax.grad(loss)(params)["params"]

    overridden = np.ravel(rollout.taken_over)
    assert 0.1 < overridden.mean() < 0.9
    judged = partial(jax.jit(network.evaluate), params)
    return SimpleNamespace(
        batch=batch, slope=slope, judged=judged, overridden=overridden, rollout=rollout
    )


def ratios(flown, batch):
    return np.exp(flown.judged(batch.inputs).log_prob - batch.log_prob)


def size(tree):
    return sum(float(abs(leaf).sum()) for leaf in jax.tree.leaves(tree))


@pytest.mark.parametrize("arm", ["unguided", "scripted"])
def test_the_jitted_rollout_flies_as_the_hosts_does(shipped, arm):
    config = shipped("smoke").model_copy(update=FOUR_MAPS)
    settings = training(config, arm)

    def rollout(on_host):
        crew = Crew(crew_for(settings.control, {}, None, "train", 0).guide, has_person=on_host)
        trainer = trainer_for(settings, opened(config, settings, crew=crew), 700)
        return trainer.collect(new_params(settings), 0)[0]

    jitted, wanted = rollout(on_host=False), rollout(on_host=True)
    ended, wanted_ends = (list(flight.episodes_in(each)) for each in (jitted, wanted))
    assert [step for step, _ in ended] == [step for step, _ in wanted_ends] != []
    jax.tree.map(partial(np.testing.assert_allclose, atol=2e-3, rtol=1e-3), jitted, wanted)


def test_under_mask_every_ratio_in_the_loss_starts_at_one(flown):
    batch = flown.batch("mask")
    assert (np.asarray(batch.chosen) == batch.counts & ~flown.overridden).all()
    assert abs(ratios(flown, batch)[batch.chosen & batch.counts] - 1).max() < 1e-4


def test_under_upstream_most_overridden_steps_start_outside_the_clip(flown):
    batch = flown.batch("upstream")
    assert (batch.chosen == batch.counts).all()
    assert (abs(ratios(flown, batch)[flown.overridden] - 1) > 0.2).mean() > 0.5


def test_overridden_steps_teach_the_critic_and_only_under_imitate_the_actor(flown):
    masked, imitating = (
        flown.slope(flown.batch(mode)._replace(counts=flown.overridden))
        for mode in ("mask", "imitate")
    )
    assert size(masked["actor"]) == size(masked["log_sigma"]) == size(imitating["log_sigma"]) == 0
    assert size(masked["critic"]) == size(imitating["critic"]) > 0
    # The last bias has the slope of 0.1 * (mean - steer)^2.
    sample = flown.batch("mask").inputs
    mean = flown.rollout.action[..., 0].ravel() - np.exp(FIRST_LOG_SIGMA) * sample.noise[:, 0]
    slope = 0.2 * float(((mean - sample.action[:, 0]) * flown.overridden).mean())
    assert imitating["actor"]["Dense_2"]["bias"].tolist() == pytest.approx([slope, 0], abs=1e-5)


def test_a_crashed_planes_later_steps_do_not_count(flown):
    crashed = np.ravel(abs(flown.rollout.inputs.vector[..., :2]).max(axis=-1) >= 1)
    assert crashed.any()
    assert not np.asarray(flown.batch("mask").counts)[crashed].any()


def test_only_the_time_limit_bootstraps(shipped):
    config = shipped("smoke").model_copy(update=FOUR_MAPS)
    settings = training(config, "unguided")
    network, params = actor_critic(settings.network), new_params(settings)
    flying = opened(config, settings)
    trainer = trainer_for(settings, flying, 400)
    state, step = flying.backend.restart(*trainer.carry[:2], 1)
    # Plane 0 is about to leave the map, and the time is nearly up.
    envs = state.envs._replace(
        position=state.envs.position.at[0, 0].set([749, 0]),
        heading=state.envs.heading.at[0, 0].set(0),
        clock=state.envs.clock.at[0].set(MAX_STEPS - 1),
    )
    trainer.carry = trainer.carry._replace(env=state._replace(envs=envs), step=step)
    rollout, _ = trainer.collect(params, 0, episodes=1)
    assert rollout.terminated[0, :3].tolist() == [True, False, False]
    assert rollout.truncated[0, :3].tolist() == [False, True, True]
    values = np.asarray(network.value(params, (), trainer.carry.step.inputs))
    assert rollout.bootstrap[0, :3].tolist() == pytest.approx([0, values[1], values[2]])
    assert values[1:3].all()


@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_policy_and_curve(shipped, tmp_path):
    config = shipped("smoke").model_copy(update=FOUR_MAPS)
    settings = training(config, "scripted", steps=38_400)
    control = settings.control.model_copy(update={"twin": "blind"})  # which has a memory
    settings = settings.model_copy(update={"control": control})
    whole, curve = learning.learn(place(tmp_path / "whole"), settings, opened(config, settings))

    broken = opened(config, settings)
    blind = broken.crew.guide

    def stop_soon(view, free):
        if len(blind.memory) > 2:
            os.kill(os.getpid(), signal.SIGTERM)
        return OnReports(rule)(view, free)

    blind._guide = stop_soon
    with pytest.raises(Terminated):
        learning.learn(place(tmp_path / "broken"), settings, broken)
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
    first = new_params(settings)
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
    new = Policy(settings.network, new_params(settings))
    before, after = (
        pd.DataFrame(opened(config, settings, "test").test(each.pilot(0), 64)).mean()
        for each in (new, trained)
    )
    # One seed's scores move with the processor, so they are judged against an untrained policy's.
    assert after["crashes"] < before["crashes"] / 2
    assert after["trees_extinguished"] > 100 * before["trees_extinguished"]
