"""What each player observes, and where its values lie in one flat table.

    block                observation                     entries for each
    speaker, to move     good balls, listener's pick     a number said
    listener, to move    own previous pick, number said  a choice
    speaker, waiting     good balls, number said         no-op
    listener, waiting    number said, own pick           no-op

A last row, END, stands for the time after a game. Its value is always zero.
"""

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from guiderail.envs.say_select.convention import BALLS, CHOICES, SITUATIONS
from guiderail.envs.say_select.rules import State

PICKS = len(CHOICES)
SPEAKER_ROWS = 2**BALLS * PICKS
LISTENER_ROWS = len(SITUATIONS)
SPEAKER_WAITING_ROWS = 2**BALLS * BALLS
WAITING_ROWS = SPEAKER_WAITING_ROWS + (BALLS + 1) * PICKS

LISTENER_START = SPEAKER_ROWS * BALLS
WAITING_START = LISTENER_START + LISTENER_ROWS * PICKS
ENTRIES = WAITING_START + WAITING_ROWS
END = SPEAKER_ROWS + LISTENER_ROWS + WAITING_ROWS

Table = Float[Array, " entries"]
Bonus = Float[Array, "situations choices"]  # lambda times the log of the listener's prior
Index = Int[Array, ""]


def speaker_block(table: Table) -> Float[Array, "rows numbers"]:
    return table[:LISTENER_START].reshape(SPEAKER_ROWS, BALLS)


def listener_block(table: Table) -> Float[Array, "situations choices"]:
    return table[LISTENER_START:WAITING_START].reshape(LISTENER_ROWS, PICKS)


def observe(state: State) -> tuple[Index, Index]:
    """The rows of the player to move, and of the one who waits."""
    listening = state.turn % 2 == 1
    mover = jnp.where(
        listening,
        SPEAKER_ROWS + state.picked * BALLS + state.said - 1,
        state.good * PICKS + state.picked,
    )
    waiter = jnp.where(
        listening,
        state.good * BALLS + state.said - 1,
        SPEAKER_WAITING_ROWS + state.said * PICKS + state.picked,
    )
    waiter += SPEAKER_ROWS + LISTENER_ROWS
    return jnp.where(state.done, END, mover), jnp.where(state.done, END, waiter)


def entries(mover: Index, waiter: Index, choice: Index) -> tuple[Index, Index]:
    """Where the mover's `choice` and the other's no-op lie. END gives ENTRIES, past the table."""
    chosen = jnp.where(
        mover < SPEAKER_ROWS,
        mover * BALLS + choice - 1,
        LISTENER_START + (mover - SPEAKER_ROWS) * PICKS + choice,
    )
    no_op = WAITING_START + waiter - SPEAKER_ROWS - LISTENER_ROWS
    return jnp.where(mover == END, ENTRIES, chosen), no_op


def greedy(table: Table, bonus: Bonus) -> tuple[Int[Array, " movers"], Float[Array, " rows"]]:
    """Each mover's best choice, and each row's value. The bonus picks, but adds no value."""
    speaker, listener = speaker_block(table), listener_block(table)
    picks = jnp.argmax(listener + bonus, axis=1)
    values = [
        speaker.max(axis=1),
        jnp.take_along_axis(listener, picks[:, None], axis=1)[:, 0],
        table[WAITING_START:],
        jnp.zeros(1),
    ]
    return jnp.concatenate([jnp.argmax(speaker, axis=1) + 1, picks]), jnp.concatenate(values)
