"""Two yardsticks that learn nothing: a random pilot and a scripted one."""

import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial
from jaxtyping import Array

from guiderail.envs.wildfire import noise
from guiderail.envs.wildfire.island import BOUNDARY
from guiderail.envs.wildfire.measures import FIRE, HEADING, POSITION, SEEN, TANK
from guiderail.studies.wildfire.guidance.autopilot import as_complex, outwards, steering
from guiderail.studies.wildfire.learning.backend import Inputs

RING = 440.0  # from the centre; from there a plane sees out to the coast
PULL = 100.0  # a plane this far off the ring heads for it at 45 degrees
DROP_AHEAD, DROP_ASIDE = 10.0, 25.0  # how near the fire must be


def random_pilot(seed: int) -> Partial:
    return Partial(_at_random, np.array([seed, 0], np.uint32))


def _at_random(key: Array, inputs: Inputs, may_drop: Array) -> Array:
    draws = jnp.arange(2 * may_drop.shape[1]).reshape(2, 1, -1)
    steer, coin = 2 * noise.uniform(key, inputs.episode, inputs.clock, draws) - 1
    return jnp.stack([steer, coin > 0], axis=-1)


@Partial
def scripted_pilot(inputs: Inputs, may_drop: Array) -> Array:
    """Planes circle the island until one sees fire. All fly at it, drop on it, and refill."""
    vector, sees_fire = inputs.vector, inputs.vector[..., SEEN] > 0
    position, fire = (BOUNDARY * as_complex(vector[..., part]) for part in (POSITION, FIRE))
    called_to = jnp.take_along_axis(fire, sees_fire.argmax(axis=1)[:, None], axis=1)
    to_fire = jnp.where(sees_fire, fire, called_to) - position
    around = np.resize([1j, -1j], sees_fire.shape[1]) + (RING - abs(position)) / PULL
    loaded = jnp.where(sees_fire.any(axis=1, keepdims=True), to_fire, position * around)
    wanted = jnp.where(vector[..., TANK] > 0, loaded, outwards(position))
    offset = to_fire * as_complex(vector[..., HEADING]).conj()
    near = (abs(offset.real) <= DROP_AHEAD) & (abs(offset.imag) <= DROP_ASIDE)
    return jnp.stack([steering(vector, wanted), sees_fire & near], axis=-1)
