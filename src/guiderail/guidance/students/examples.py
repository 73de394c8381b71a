"""The situations that a student learns from: a sample of play, some of which is asked about."""

import heapq
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from guiderail.envs.adapters.random_play import BATCH
from guiderail.envs.situations import Met
from guiderail.guidance.students.pictures import marker_of
from guiderail.rl.interfaces import Actor, Guidance, State, Step
from guiderail.rl.rollout import play

if TYPE_CHECKING:
    from guiderail.envs import Task

ARRAYS = "examples"  # the key of advice that holds arrays, which are stored beside the JSON
ROWS, NUMBERS = 1500, 2_000_000  # that are kept of one player's steps, beyond those to ask about


class Player(NamedTuple):
    """Whose play is sampled."""

    actor: Actor
    guidance: Guidance | None = None
    copies: int = BATCH  # the most that it can play at once


class Row(NamedTuple):
    met: Met
    inputs: np.ndarray
    picture: bytes


def sample_of(task: "Task", player: Player, steps: int, wanted: int, seed: int) -> list[Row]:
    """At least `wanted` of a player's steps, in a random order. Wanting more only lengthens it."""
    env, renders = task.drawable.env if task.picture is True else task.env, task.picture is True
    size = wanted if task.picture else max(wanted, min(ROWS, NUMBERS // env.encoder.size))
    random, kept = np.random.default_rng(seed), list[tuple[float, Row]]()

    def row_at(step: Step, at: int) -> Row:
        seen = step.obs[at], step.info[at]
        met = Met.at(task.reader, *seen, step.legal[at])
        picture = task.reader.picture(*seen, envs.render) if task.picture else b""
        words = f"{met.description} {marker_of(picture) if picture else ''}".strip()
        return Row(met._replace(description=words), step.inputs[at].copy(), picture)

    def watching(carry: State, step: Step) -> tuple[State, Any]:
        """Only the first copy can be drawn."""
        for at in step.active[: env.agents if renders else None].nonzero()[0]:
            rank = random.random()
            if len(kept) < size:
                heapq.heappush(kept, (rank, row_at(step, at)))
            elif rank > kept[0][0]:
                heapq.heapreplace(kept, (rank, row_at(step, at)))
        return player.actor(carry, step)

    copies = player.copies if env.is_batched and not renders else 1
    with env.batch(copies, "sample", seed) as envs:
        for _ in play(envs, watching, player.guidance, seed=seed, steps=steps):
            pass
    return [row for _, row in sorted(kept, reverse=True)]


@dataclass(frozen=True, eq=False)
class Examples:
    """Steps of play.

    Attributes:
        asked: The situations that the guide is asked about. Each has a description of its own.
        descriptions: Of every step that is kept, asked about or not.
        inputs: Those steps, as the network takes them.
    """

    asked: list[Met] = field(default_factory=list)
    descriptions: list[str] = field(default_factory=list)
    inputs: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))

    def __hash__(self) -> int:
        return hash(tuple(self.descriptions))

    def __eq__(self, other: Any) -> bool:
        parts = ("descriptions", "answer_of_row", "inputs")
        return all(np.array_equal(getattr(self, part), getattr(other, part)) for part in parts)

    def with_more(
        self, samples: Sequence[list[Row]], total: int, show: Callable[[bytes], Any]
    ) -> Self:
        """New situations are taken from each sample in turn, until `total` are asked about."""
        rows = [row for row in chain(*zip_longest(*samples)) if row]
        asked = {met.description: met for met in self.asked}
        for met, _, picture in rows:
            if met.description not in asked and len(asked) < total:
                asked[met.description] = met
                show(picture)
        new = np.array([row.inputs for row in rows], np.float32)
        inputs = np.concatenate([self.inputs.reshape(-1, new.shape[1]), new])
        descriptions = self.descriptions + [row.met.description for row in rows]
        return type(self)(list(asked.values()), descriptions, inputs)

    @property
    def answer_of_row(self) -> np.ndarray:
        """Its place in `asked`, or -1."""
        places = {met.description: at for at, met in enumerate(self.asked)}
        return np.array([places.get(text, -1) for text in self.descriptions])

    def as_advice(self) -> dict[str, Any]:
        texts = np.frombuffer(json.dumps(self.descriptions).encode(), np.uint8)
        return {"asked": list(self.asked), ARRAYS: {"descriptions": texts, "inputs": self.inputs}}

    @classmethod
    def of(cls, advice: dict[str, Any]) -> Self:
        texts, inputs = (advice[ARRAYS][name] for name in ("descriptions", "inputs"))
        return cls([Met(*met) for met in advice["asked"]], json.loads(texts.tobytes()), inputs)
