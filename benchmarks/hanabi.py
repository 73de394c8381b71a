"""Random moves a CPU-second in full Hanabi, beside JaxMARL's.

Both sides run 1,024 games at once, start a new game when one ends, and at every move give the legal
moves and both players' 658 numbers, with cards weighted by their counts. JaxMARL is installed in an
environment of its own, with the same JAX.
"""

import argparse
import os
import subprocess
import time
from functools import partial

from harness import command_line, report
from peers import installed

GAMES, MOVES, REPEATS = 1024, 100, 3
TINY_MOVES = 2
PEER = "jaxmarl==0.2.0"


def ours():
    import jax

    from guiderail.envs.hanabi import observation, rules
    from guiderail.envs.hanabi.variants import VARIANTS
    from guiderail.studies.hanabi.learning import games

    full = VARIANTS["full"]

    def new(key):
        return jax.vmap(partial(rules.init, full))(games.deal(full, key, GAMES))

    def step(key, states, actions):
        states, _ = jax.vmap(partial(rules.step, full))(states, actions)
        states = games.restart(full, key, states)
        views = (partial(observation.private, full, "obl", player=player) for player in (0, 1))
        return states, [jax.vmap(view)(states) for view in views]

    return new, jax.vmap(partial(rules.legal, full)), step


def peer():
    import jax
    import jaxmarl

    env = jaxmarl.make("hanabi")

    def new(key):
        return jax.vmap(env.reset)(jax.random.split(key, GAMES))[1]

    def legal(states):
        masks = jax.vmap(env.get_legal_moves)(states)
        return sum(masks.values())[:, :-1] > 0  # the waiting player has only the last, its no-op

    def step(key, states, actions):
        both = dict.fromkeys(env.agents, actions)
        seen, states, *_ = jax.vmap(env.step)(jax.random.split(key, GAMES), states, both)
        return states, list(seen.values())

    return new, legal, step


def moves_a_second(side, moves: int = MOVES) -> float:
    import jax
    import jax.numpy as jnp

    new, legal, step = side()

    # Each move writes over the last one's arrays, so that neither side times the allocator.
    @partial(jax.jit, donate_argnums=(1, 2), keep_unused=True)
    def move(key, states, _):
        key, choosing, stepping = jax.random.split(key, 3)
        ranks = jnp.cumsum(legal(states), axis=1)
        draw = jax.random.uniform(choosing, (GAMES, 1)) * ranks[:, -1:]
        return key, *step(stepping, states, jnp.argmax(ranks > draw, axis=1))

    # Observations are results of the compiled function, so that none can be optimised away.
    blank = [jnp.zeros((GAMES, 658)) for _ in range(2)]
    key, states, seen = move(jax.random.key(0), jax.jit(new)(jax.random.key(1)), blank)
    assert [(view.shape, view.dtype) for view in seen] == [((GAMES, 658), jnp.float32)] * 2
    seconds = []
    for _ in range(REPEATS):
        started = time.process_time()
        for _ in range(moves):
            key, states, seen = jax.block_until_ready(move(key, states, seen))
        seconds.append(time.process_time() - started)
    return GAMES * moves / sorted(seconds)[REPEATS // 2]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    os.environ.update(PJRT_NPROC="1", JAX_PLATFORMS="cpu")
    if arguments.peer:
        print(moves_a_second(peer))
        return
    if arguments.tiny:
        theirs, mine = None, moves_a_second(ours, TINY_MOVES)
    else:
        with installed(PEER) as python:
            printed = subprocess.check_output([python, __file__, "--peer"], text=True)
        theirs, mine = float(printed.split()[-1]), moves_a_second(ours)
    report("hanabi", "moves a CPU-second", mine, theirs, PEER)


if __name__ == "__main__":
    main()
