"""Greedy play for evaluation, and what it shows of a pair's habits."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from guiderail.envs.hanabi import knowledge, rules
from guiderail.envs.hanabi.rules import MOVER, State
from guiderail.envs.hanabi.variants import RANKS, Variant
from guiderail.studies.hanabi.learning import games
from guiderail.studies.hanabi.learning.agents import Player
from guiderail.studies.hanabi.learning.games import Games

BLOCK = 250  # games at once. Each player starts half of a match's games.
# Deals come from streams of their own, whose numbers lie above any seed of training.
EVALUATION, CURVES, SEARCH = 2**32 - 1, 2**32 - 2, 2**32 - 3


class Match(NamedTuple):
    games: Games
    scores: np.ndarray  # zero after a bomb-out
    lenient: np.ndarray  # the stacks, whatever became of the lives
    bombed: np.ndarray


@partial(jax.jit, static_argnames=("variant", "count"))
def _block(variant: Variant, players: tuple[Player, Player], key: Array, count: int) -> Match:
    decks = games.deal(variant, key, count)
    played, last = games.play(variant, players, decks, games.greedy, key)
    return Match(played, jax.vmap(rules.score)(last), last.stacks.sum(axis=1), last.lives == 0)  # type: ignore[arg-type]


def match(
    variant: Variant, one: Player, other: Player, count: int, deals: int = EVALUATION
) -> Match:
    """Every pair meets the same deals, and `one` starts the even-numbered games."""
    key = jax.random.key(np.uint32(deals))
    blocks = []
    for at in range(0, -(-count // BLOCK), 2):
        pair = [
            _block(variant, players, jax.random.fold_in(key, at + turn), BLOCK)
            for turn, players in enumerate([(one, other), (other, one)])
        ]
        blocks.append(
            jax.tree.map(lambda a, b: np.stack([a, b], 1).reshape(-1, *a.shape[1:]), *pair)
        )
    whole: Match = jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *blocks)
    return whole


def outcome(variant: Variant, found: Match) -> dict[str, float | None]:
    scores, survived = found.scores, found.scores[~found.bombed]
    return {
        "games": len(scores),
        "score": scores.mean(),
        "standard_error": scores.std(ddof=1) / len(scores) ** 0.5 if len(scores) > 1 else None,
        "perfect": (scores == variant.kinds_of_card).mean(),
        "bomb_outs": found.bombed.mean(),
        "score_without_bomb_outs": survived.mean() if len(survived) else None,
        "lenient_score": found.lenient.mean(),
    }


def action_counts(variant: Variant, played: Games) -> pd.DataFrame:
    """How often each move (row) was answered by each move of the partner (column)."""
    counts = np.zeros((variant.no_op + 1,) * 2, int)
    actions = np.asarray(played.actions)
    np.add.at(counts, (actions[:, :-1], actions[:, 1:]), 1)
    names = [f"{action.kind[0].upper()}{action.value + 1}" for action in variant.actions]
    return pd.DataFrame(
        counts[:-1, :-1], pd.Index(names, name="move"), pd.Index(names, name="reply")
    )


@partial(jax.jit, static_argnames="variant")
def _tally(variant: Variant, played: Games) -> dict[str, Array]:
    def of_move(state: State, action: Array) -> dict[str, Array]:
        slot = knowledge.one_hot(action - variant.hand, variant.hand)  # played, if any
        hint, last = action - 2 * variant.hand, state.last.action - 2 * variant.hand
        obeyed = (slot & knowledge.bits(state.last.touched, variant.hand)).any()
        could_be = knowledge.allowed(variant, rules.hand(state, MOVER)) & slot[:, None]
        could_be = could_be.any(axis=0) & (knowledge.unseen_counts(variant, state, MOVER) > 0)
        grid = could_be.reshape(variant.colours, RANKS)
        colour, rank = grid.any(axis=1).sum() == 1, grid.any(axis=0).sum() == 1
        after = {"colour": (last >= 0) & (last < variant.colours), "rank": last >= variant.colours}
        flags = {
            "hints": hint >= 0,
            "colour_hints": (hint >= 0) & (hint < variant.colours),
            "plays": slot.any(),
            "knew_both": colour & rank,
            "knew_colour": colour & ~rank,
            "knew_rank": rank & ~colour,
            "knew_neither": slot.any() & ~colour & ~rank,
            **{f"after_{kind}": was for kind, was in after.items()},
            **{f"follow_{kind}": was & obeyed for kind, was in after.items()},
        }
        return {name: flag & ~state.done for name, flag in flags.items()}

    flags = jax.vmap(jax.vmap(of_move))(games.replay(variant, played)[0], played.actions)
    return {name: jnp.sum(flag) for name, flag in flags.items()}


def habits(variant: Variant, played: Games) -> dict[str, float]:
    """Shares, each 0 where there was no occasion for it."""
    n = {name: int(count) for name, count in _tally(variant, played).items()}
    n["rank_hints"] = n["hints"] - n["colour_hints"]
    out_of = {"colour_hints": "hints", "rank_hints": "hints"}
    out_of |= {f"follow_{kind}": f"after_{kind}" for kind in ("colour", "rank")}
    out_of |= {f"knew_{what}": "plays" for what in ("both", "colour", "rank", "neither")}
    return {name: n[name] / max(n[whole], 1) for name, whole in out_of.items()}
