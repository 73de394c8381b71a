"""Shared-policy PPO: a round of flying, and then an update on what every plane did."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import lax
from jaxtyping import Array

from guiderail.rl import loop, optimiser, ppo
from guiderail.rl.checkpoint import Scalars
from guiderail.rl.optimiser import Learning
from guiderail.rl.schedule import ramp
from guiderail.rl.settings import Ppo
from guiderail.studies.wildfire import policy
from guiderail.studies.wildfire.backend import IMAGE, VECTOR, Tally, View
from guiderail.studies.wildfire.flight import Episode, Flight, Move, Range
from guiderail.studies.wildfire.island import point_of
from guiderail.studies.wildfire.policy import Policy
from guiderail.studies.wildfire.settings import Network, OverrideMode, Training
from guiderail.studies.wildfire.tasks import learning_scale

IMITATION = 0.1


class Round(NamedTuple):
    """Time comes first, and then worlds and planes. The first two have one more step."""

    vector: Any
    image: Any
    may_drop: Any
    steer: Any
    drop: Any
    log_chance: Any
    reward: Any
    flying: Any
    finished: Any  # after the step
    chosen: Any  # the step counts as the policy's own
    imitation: Any  # the weight of copying its steering


class Inputs(NamedTuple):
    features: Array
    image: Array | None
    may_drop: Array
    steer: Array
    drop: Array
    imitation: Array


def as_round(views: list[View], moves: list[Move], mode: OverrideMode, scale: float) -> Round:
    """Under `upstream`, the autopilot's action stands beside the chance of the policy's own."""
    overridden = np.array([move.overridden for move in moves])
    return Round(
        vector=np.array([view.vector for view in views]),
        image=None if views[0].image is None else np.array([view.image for view in views]),
        may_drop=np.array([view.may_drop for view in views[:-1]]),
        steer=np.array([move.steer for move in moves]),
        drop=np.array([move.drop for move in moves]),
        log_chance=np.array([move.own.log_chance for move in moves]),
        reward=np.array([view.reward for view in views[1:]]) * np.float32(scale),
        flying=np.array([view.flying for view in views[:-1]]),
        finished=np.array([view.finished for view in views[1:]]),
        chosen=~overridden | (mode == "upstream"),
        imitation=overridden * np.float32(IMITATION * (mode == "imitate")),
    )


def as_batch(network: Network, settings: Ppo, params: Any, flown: Round) -> ppo.Batch:
    times, planes = len(flown.vector), flown.reward[0].size
    features = policy.features(network, flown.vector.reshape(-1, VECTOR))
    image = flown.image.reshape(times, planes, *IMAGE) if network.camera else None
    stepwise = features.reshape(times, planes, -1), image
    values = lax.map(lambda seen: policy.judge(network, params, *seen)[1], stepwise)
    values = values.reshape(times, *flown.reward.shape[1:])
    values, last = values[:-1], values[-1]
    # A step that is not flown has no error, and passes none back. The one after a time limit is
    # such a step, and shows the last moment, so the step before it bootstraps from that.
    rewards, ended = jnp.where(flown.flying, flown.reward, values), flown.finished | ~flown.flying
    advantage = ppo.advantages(rewards, values, last, ended, settings.gamma, settings.gae)
    actions = (part.ravel() for part in (flown.may_drop, flown.steer, flown.drop, flown.imitation))
    return ppo.Batch(
        inputs=Inputs(
            features[:-planes], None if image is None else image[:-1].reshape(-1, *IMAGE), *actions
        ),
        log_chance=flown.log_chance.ravel(),
        advantage=advantage.ravel(),
        target=(advantage + values).ravel(),
        counts=flown.flying.ravel(),
        chosen=flown.chosen.ravel(),
    )


def judge(network: Network, params: Any, steps: Inputs) -> ppo.Judged:
    intent, value = policy.judge(network, params, steps.features, steps.image)
    return ppo.Judged(
        log_chance=intent.log_chance(steps.steer, steps.drop, steps.may_drop),
        value=value,
        entropy=intent.entropy(steps.may_drop),
        divergence=jnp.zeros_like(value),
        imitation=steps.imitation * (intent.mean - steps.steer) ** 2,
    )


@partial(jax.jit, static_argnums=(0, 1))
def update(
    network: Network, settings: Ppo, learning: Learning, flown: Round, orders: Array, lr: Array
) -> Learning:
    batch = as_batch(network, settings, learning.params, flown)
    weights = ppo.Weights(lr=lr, entropy=settings.entropy, prior=0.0)
    return ppo.update(learning, batch, partial(judge, network), orders, settings, weights)


def learn(place: loop.Place, settings: Training, where: Range) -> tuple[Policy, pd.DataFrame]:
    """The policy, and a row for each point of training at which episodes ended."""
    network, scenario, backend = settings.network, settings.scenario, where.backend
    steps = settings.ppo.worlds * settings.ppo.steps // backend.worlds  # Unity has one world
    stride = backend.worlds * scenario.planes
    rounds = -(-settings.steps // (steps * stride))
    scale = learning_scale(scenario.task, scenario.rewards)
    started = where.start()
    unbroken = started

    def chunk(state: tuple[Learning, Flight], index: int) -> tuple[Any, list[Scalars]]:
        nonlocal unbroken
        learning, flight = state
        if flight is not unbroken and not backend.resumes:
            fresh = where.start(int(flight.view.episode.max()) + 1)
            flight = fresh._replace(crew=fresh.crew._replace(asked=flight.crew.asked))
        pilot = Policy(network, learning.params).pilot("train", place.seed)
        views, moves = [flight.view], []
        points: dict[int, list[Episode]] = {}
        for step in range(index * steps + 1, (index + 1) * steps + 1):
            flight, move, ended = where.step(flight, pilot)
            views.append(flight.view)
            moves.append(move)
            if ended:
                points.setdefault(point_of(step * stride), []).extend(ended)
        unbroken = flight
        flown = as_round(views, moves, settings.override_mode, scale)
        lr = np.float32(settings.ppo.lr * ramp(1 - index / rounds, settings.ppo.lr_decay))
        # NumPy shuffles a hundred times faster than JAX does on a CPU.
        rng = np.random.default_rng([place.seed, index])
        orders = np.array([rng.permutation(steps * stride) for _ in range(settings.ppo.epochs)])
        learning = update(network, settings.ppo, learning, flown, orders, lr)
        return (learning, flight), list(_rows(points))

    learning = optimiser.begin(policy.new_params(network, jax.random.key(place.seed)), settings.ppo)
    (learning, _), history = loop.train(place, (learning, started), chunk, rounds)
    return Policy(network, learning.params), _curve(history)


def _rows(points: dict[int, list[Episode]]) -> Iterator[Scalars]:
    for step, episodes in points.items():
        names = (name for name in episodes[0] if name != "episode")
        means = {name: sum(e[name] for e in episodes) / len(episodes) for name in names}
        yield {"step": step, "episodes": len(episodes)} | means


def _curve(history: list[Scalars]) -> pd.DataFrame:
    """A point that spans two rounds has a row from each."""
    rows = pd.DataFrame(
        history or None, columns=None if history else ["step", "episodes", *Tally._fields]
    )
    counts = rows.pop("episodes")
    totals = rows.drop(columns="step").mul(counts, axis=0).assign(episodes=counts)
    points = totals.groupby(rows["step"]).sum(min_count=1)
    return points.div(points["episodes"], axis=0).assign(episodes=points["episodes"]).reset_index()
