"""From the simulator's state to what the planner reads."""

import jax.numpy as jnp

from guiderail.envs.excavation import rules
from guiderail.envs.excavation.rules import State
from guiderail.studies.excavation.learning.scripted.planner import Scene


def scene_of(state: State) -> Scene:
    site, ground, machine = state
    own, work = ~site.barred, rules.work_left(site, ground)
    layers = (
        site.obstacle | site.barred | ground.dug,
        ground.piled & own,
        site.dig & ~ground.dug & own,
        work & ground.piled & own,
        rules.dumpable(site, ground) & ~rules.blocked(site, ground),
        site.zone,
    )
    pose = jnp.stack([*machine.at, machine.base, machine.cabin, machine.load])
    return Scene._make((jnp.stack(layers), pose, rules.allowed(state, rules.surroundings(state))))
