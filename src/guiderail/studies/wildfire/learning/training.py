"""Shared-policy PPO: a rollout, and then an update on what every plane did."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import lax
from jaxtyping import Array

from guiderail.envs.wildfire.island import point_of
from guiderail.envs.wildfire.measures import IMAGE, VECTOR, Tally
from guiderail.envs.wildfire.tasks import learning_scale
from guiderail.rl import PpoSettings, loop, optimiser, ppo
from guiderail.rl.curves import episode_means, mean_by_step
from guiderail.rl.loop import Scalars
from guiderail.rl.optimiser import TrainState
from guiderail.rl.schedule import ramp
from guiderail.studies.wildfire.guidance.intervention import Remembering
from guiderail.studies.wildfire.learning import policy
from guiderail.studies.wildfire.learning.backend import View
from guiderail.studies.wildfire.learning.flight import Episode, Flight, Range, Trace
from guiderail.studies.wildfire.learning.policy import Policy
from guiderail.studies.wildfire.settings import Network, OverrideMode, Training

IMITATION = 0.1
EMPTY_CURVE = ["step", "episodes", *Tally._fields]


class Rollout(NamedTuple):
    """Time comes first, and then envs and planes. The first two have one more step."""

    vector: Any
    image: Any
    may_drop: Any
    steer: Any
    drop: Any
    log_prob: Any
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


@partial(jax.jit, static_argnums=2)
def as_rollout(trace: Trace, last: View, mode: OverrideMode, scale: float) -> Rollout:
    """Under `upstream`, the autopilot's action stands beside the chance of the policy's own."""
    before, moves = trace
    views = jax.tree.map(lambda rows, row: jnp.concatenate([rows, row[None]]), before, last)
    return Rollout(
        vector=views.vector,
        image=views.image,
        may_drop=before.may_drop,
        steer=moves.steer,
        drop=moves.drop,
        log_prob=moves.own.log_prob,
        reward=views.reward[1:] * scale,
        flying=~(before.finished | before.over[..., None]),
        finished=views.finished[1:],
        chosen=~moves.overridden | (mode == "upstream"),
        imitation=moves.overridden * np.float32(IMITATION * (mode == "imitate")),
    )


def as_batch(network: Network, settings: PpoSettings, params: Any, flown: Rollout) -> ppo.Batch:
    times, planes = len(flown.vector), flown.reward[0].size
    features = policy.features(network, flown.vector.reshape(-1, VECTOR))
    image = flown.image.reshape(times, planes, *IMAGE) if network.camera else None
    stepwise = features.reshape(times, planes, -1), image
    values = lax.map(lambda seen: policy.forward(network, params, *seen)[1], stepwise)
    values = values.reshape(times, *flown.reward.shape[1:])
    values, last = values[:-1], values[-1]
    # A step that is not flown has no error, and passes none back. The one after a time limit is
    # such a step, and shows the last moment, so the step before it bootstraps from that.
    rewards, ended = jnp.where(flown.flying, flown.reward, values), flown.finished | ~flown.flying
    advantage = ppo.advantages(rewards, values, last, ended, settings.gamma, settings.gae_lambda)
    actions = (part.ravel() for part in (flown.may_drop, flown.steer, flown.drop, flown.imitation))
    return ppo.Batch(
        inputs=Inputs(
            features[:-planes], None if image is None else image[:-1].reshape(-1, *IMAGE), *actions
        ),
        log_prob=flown.log_prob.ravel(),
        advantage=advantage.ravel(),
        target=(advantage + values).ravel(),
        counts=flown.flying.ravel(),
        chosen=flown.chosen.ravel(),
    )


def evaluate(network: Network, params: Any, steps: Inputs) -> ppo.PolicyOutput:
    intent, value = policy.forward(network, params, steps.features, steps.image)
    return ppo.PolicyOutput(
        log_prob=intent.log_prob(steps.steer, steps.drop, steps.may_drop),
        value=value,
        entropy=intent.entropy(steps.may_drop),
        kl=jnp.zeros_like(value),
        imitation=steps.imitation * (intent.mean - steps.steer) ** 2,
    )


@partial(jax.jit, static_argnums=(0, 1))
def update(
    network: Network,
    settings: PpoSettings,
    state: TrainState,
    flown: Rollout,
    order: Array,
    lr: Array,
) -> tuple[TrainState, ppo.Diagnostics]:
    batch = as_batch(network, settings, state.params, flown)
    coefficients = ppo.Coefficients(lr, settings.entropy)
    return ppo.update(state, batch, partial(evaluate, network), order, settings, coefficients)


def learn(place: loop.RunContext, settings: Training, where: Range) -> tuple[Policy, pd.DataFrame]:
    """The policy, and a row for each point of training at which episodes ended."""
    network, scenario, backend = settings.network, settings.scenario, where.backend
    steps = settings.ppo.batch_size // backend.num_envs  # Unity has one env
    stride = backend.num_envs * scenario.planes
    iterations = -(-settings.steps // (steps * stride))
    scale = learning_scale(scenario.task, scenario.rewards)
    started = where.start()
    unbroken, guide = started, where.guide if isinstance(where.guide, Remembering) else None

    def iteration(state: tuple[TrainState, Flight, Any], index: int) -> tuple[Any, list[Scalars]]:
        nonlocal unbroken
        learning, flight, memory = state
        if guide:
            guide.memory = memory
        if flight is not unbroken and not backend.resumes:
            fresh = where.start(int(flight.view.episode.max()) + 1)
            flight = fresh._replace(crew=fresh.crew._replace(asked=flight.crew.asked))
        pilot = Policy(network, learning.params).pilot("train", place.seed)
        flight, trace, ended = where.fly(flight, pilot, steps, traced=True)
        unbroken = flight
        points: dict[int, list[Episode]] = {}
        for step, episode in ended:
            measures = {name: value for name, value in episode.items() if name != "episode"}
            points.setdefault(point_of((index * steps + step) * stride), []).append(measures)
        flown = as_rollout(trace, flight.view, settings.override_mode, scale)
        lr = np.float32(settings.ppo.lr * ramp(1 - index / iterations, settings.ppo.lr_decay))
        rng = np.random.default_rng([place.seed, index])
        order = ppo.permutations(rng, steps * stride, settings.ppo.epochs)
        learning, diagnostics = update(network, settings.ppo, learning, flown, order, lr)
        rows = [episode_means(step, episodes) for step, episodes in points.items()]
        rows.append(ppo.logged((index + 1) * steps * stride, diagnostics))
        return (learning, flight, guide and guide.memory), [*rows]

    learning = optimiser.init(policy.new_params(network, jax.random.key(place.seed)), settings.ppo)
    start: Any = learning, started, guide and guide.memory
    (learning, *_), history = loop.train(place, start, iteration, iterations)
    rows = pd.DataFrame(history or None, columns=None if history else EMPTY_CURVE)
    return Policy(network, learning.params), mean_by_step(rows)  # a point may span two iterations
