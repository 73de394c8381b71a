"""The rules, as pure functions: `init` makes one env, and `step` moves a batch of them.

Drops and ticks of the fire are rare. Under `vmap` every env would pay for them at every step, so
`step` takes the batch, and loops over the few envs that have one.
"""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from guiderail.envs.wildfire import fire, sight
from guiderail.envs.wildfire.island import BOUNDARY, BURNT, CELLS, COAST, MAX_STEPS
from guiderail.envs.wildfire.maps import Maps
from guiderail.envs.wildfire.measures import Tally
from guiderail.envs.wildfire.tasks import DROP_WATER, FIND_FIRE, FIND_VILLAGE, PICK_UP_WATER, Pay

SPEED = 5.0
TURN = 5.0  # degrees, at full steering
MIN_DROP_HEIGHT = 10.0
VILLAGE_FOUND = 150.0

T = TypeVar("T")


class Game(NamedTuple):
    """All of it is data, so that one compiled program serves every task and level."""

    maps: Maps
    task: Int[Array, ""]
    pay: Float[Array, "terms"]  # as `Pay` lists them


class Forest(NamedTuple):
    cells: Int[Array, "*envs cells cells"]
    flames: UInt32[Array, "*envs cells words"]
    threatened: Bool[Array, "*envs"]  # the village, at any time so far
    out: Bool[Array, "*envs"]


class State(NamedTuple):
    position: Float[Array, "*envs planes 2"]
    heading: Float[Array, "*envs planes"]  # degrees, anticlockwise from the x axis
    tank: Bool[Array, "*envs planes"]
    finished: Bool[Array, "*envs planes"]
    forest: Forest
    map: Int[Array, "*envs"]
    clock: Int[Array, "*envs"]
    key: UInt32[Array, "*envs 2"]
    totals: Float[Array, "*envs planes 6"]  # reward, crashes, two kinds of trees, drops, refills


def init(game: Game, map: Int[Array, ""], planes: int, key: Array) -> State:
    start, later = jax.random.split(key)
    bearing, distance, heading = jax.random.uniform(start, (3, planes))
    cells, no = jnp.asarray(game.maps.cells)[map], jnp.array(False)
    return State(
        position=COAST * distance[:, None] * direction(360 * bearing),
        heading=360 * heading,
        tank=jnp.full(planes, game.task != PICK_UP_WATER),
        finished=jnp.zeros(planes, bool),
        forest=Forest(cells, sight.flames_of(cells), threatened=no, out=no),
        map=jnp.int32(map),
        clock=jnp.int32(0),
        key=jax.random.key_data(later),
        totals=jnp.zeros((planes, 6)),
    )


def direction(heading: Float[Array, "..."]) -> Float[Array, "... 2"]:
    return jnp.stack([jnp.cos(jnp.radians(heading)), jnp.sin(jnp.radians(heading))], axis=-1)


def is_over(state: State) -> Bool[Array, "*envs"]:
    return state.finished.all(axis=-1) | (state.clock >= MAX_STEPS)


def may_drop(game: Game, state: State) -> Bool[Array, "*envs planes"]:
    return state.tank & ((game.task < PICK_UP_WATER) | (game.task == DROP_WATER))


def observe(state: State) -> Float[Array, "envs planes 8"]:
    place, sees_fire = sight.nearest_fire(state.forest.flames, state.position)
    of_plane = [state.position / BOUNDARY, direction(state.heading), state.tank[..., None]]
    return jnp.concatenate([*of_plane, place / BOUNDARY, sees_fire[..., None]], axis=-1)


def step(
    game: Game,
    state: State,
    steer: Float[Array, "envs planes"],
    drop: Bool[Array, "envs planes"],
) -> tuple[State, Float[Array, "envs planes 8"], Float[Array, "envs planes"]]:
    """The next state, its observation, and the rewards. An env that is over stays as it is."""
    live, pay = ~is_over(state), Pay(*game.pay)
    flying = live[:, None] & ~state.finished
    heading = (state.heading + flying * TURN * jnp.clip(steer, -1, 1)) % 360
    position = state.position + flying[..., None] * SPEED * direction(heading)
    moved = state._replace(position=position, heading=heading, clock=state.clock + live)

    offshore = abs(position).max(axis=-1)
    crashed = flying & (offshore >= BOUNDARY)
    refilled = flying & ~state.tank & (offshore > COAST)
    dropped = flying & drop & may_drop(game, state) & (_height(game, moved) >= MIN_DROP_HEIGHT)
    forest, wet = _drops(game, moved, dropped)
    forest = _ticks(game, moved._replace(forest=forest), live & (moved.clock % fire.TICK == 0))
    moved = moved._replace(forest=forest, tank=(state.tank | refilled) & ~dropped)

    vector = observe(moved)
    to_village = jnp.linalg.norm(position - game.maps.village[state.map, None], axis=-1)
    found = (game.task == FIND_FIRE) & (vector[..., -1] > 0)
    found |= (game.task == FIND_VILLAGE) & (to_village <= VILLAGE_FOUND)
    done = found | refilled & (game.task == PICK_UP_WATER) | dropped & (game.task == DROP_WATER)
    threat = forest.threatened & ~state.forest.threatened
    shared = pay.step + pay.fire_out * forest.out + pay.village * threat
    individual = pay.extinguish * wet[..., 0] + pay.prepare * wet[..., 1] + pay.refill * refilled
    reward = flying * (shared[:, None] + individual + pay.crash * crashed + pay.find * found)
    events = jnp.stack([reward, crashed, wet[..., 0], wet[..., 1], dropped, refilled], axis=-1)
    finished = state.finished | flying & (crashed | done | forest.out[:, None])
    return moved._replace(finished=finished, totals=state.totals + events), vector, reward


def tally(game: Game, state: State) -> Tally:
    """Of one env."""
    pay, forest = Pay(*game.pay), state.forest
    reward, crashes, extinguished, prepared, drops, refills = state.totals.mean(axis=0)
    burnt = (game.maps.trees[state.map] * (forest.cells == BURNT)).sum(dtype=jnp.int32)
    return Tally(
        reward=reward,
        crashes=crashes,
        trees_extinguished=extinguished,
        extinguishing_reward=pay.extinguish * extinguished,
        trees_prepared=prepared,
        preparing_reward=pay.prepare * prepared,
        drops=drops,
        refills=refills,
        fire_out=forest.out,
        village_threatened=forest.threatened,
        trees_burnt=burnt,
        length=state.clock,
    )


def _height(game: Game, state: State) -> Float[Array, "envs planes"]:
    cell = jnp.clip(fire.cell_at(state.position), 0, CELLS - 1)
    ashore = abs(state.position).max(axis=-1) <= COAST
    return jnp.where(ashore, game.maps.height[state.map[:, None], cell[..., 1], cell[..., 0]], 0)


def for_each(flags: Bool[Array, "items"], body: Callable[[Array, T], T], value: T) -> T:
    """Fold `body` over the places of the flags that are set, and spend nothing on the others."""

    def once(carry: tuple[Array, T]) -> tuple[Array, T]:
        at = carry[0].argmax()
        return carry[0].at[at].set(False), body(at, carry[1])

    return lax.while_loop(lambda carry: carry[0].any(), once, (flags, value))[1]


def _put(num_envs: Array, env: Array, value: Array) -> Array:
    """In place. With `.at`, XLA checks the index, and copies all the envs to do so."""
    return jnp.asarray(lax.dynamic_update_index_in_dim(num_envs, value, env, 0))


def _with_cells(forest: Forest, env: Array, cells: fire.Cells) -> Forest:
    cells = _put(forest.cells, env, cells)
    flames = _put(forest.flames, env, sight.flames_of(cells[env]))
    return forest._replace(cells=cells, flames=flames)


def _drops(game: Game, state: State, dropped: Array) -> tuple[Forest, Array]:
    """Where two planes wet the same tree at once, the first of them is paid."""

    def one(at: Array, so_far: tuple[Forest, Array]) -> tuple[Forest, Array]:
        forest, wet = so_far
        env, _ = plane = jnp.divmod(at, dropped.shape[1])
        place, heading = state.position[plane], direction(state.heading[plane])
        trees = game.maps.trees[state.map[env]]
        cells, count = fire.douse(forest.cells[env], trees, place, heading)
        return _with_cells(forest, env, cells), wet.at[plane].set(count)

    return for_each(dropped.ravel(), one, (state.forest, jnp.zeros((*dropped.shape, 2))))


def _ticks(game: Game, state: State, due: Array) -> Forest:
    def one(env: Array, forest: Forest) -> Forest:
        land = Maps(*(layer[state.map[env]] for layer in game.maps))
        cells = fire.spread(forest.cells[env], land, state.key[env], state.clock[env])
        forest = _with_cells(forest, env, cells)
        threat = forest.threatened[env] | fire.threatens(forest.cells[env], land.village)
        return forest._replace(
            threatened=_put(forest.threatened, env, threat),
            out=_put(forest.out, env, ~forest.flames[env].any()),
        )

    return for_each(due, one, state.forest)
