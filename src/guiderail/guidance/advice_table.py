"""A guide's advice by situation. It is asked for once, and then looked up, under `jit` too."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from guiderail.envs.adapters.user.reader import Reader, Reading
from guiderail.envs.situations import Met
from guiderail.rl.interfaces import Array, Step, where

LEAST_ROWS, GROWTH = 64, 4  # of a table under `jit`, which is compiled again when it grows


class Lookup(NamedTuple):
    """The table under `jit`, where no text can be made. It is part of a guidance's state."""

    situations: Array
    advice: Array
    size: Array  # the rows that are in use
    missed: Array  # whether each agent has met a situation that is not there
    first_missed: Array


class AdviceTable:
    """On the host, it asks as it goes. Under `jit`, it notes what it lacks, for `ask`.

    Args:
        advise: Gives a row of `width` numbers for each description and the rule's choices there.
        ruled: Whether those choices are wanted.
    """

    def __init__(
        self,
        reader: Reader,
        advise: Callable[[Sequence[Reading]], Any],
        width: int,
        *,
        ruled: bool = False,
    ) -> None:
        self._reader, self._advise, self._ruled = reader, advise, ruled
        self._numbers: dict[Reading, int] = {}
        self._met: dict[Reading, Met] = {}  # for a witness, until they are asked about
        self._advice = np.zeros((1, width), np.float32)  # the first row is for no situation
        self._of_situation = cache(lambda situation: self._number(reader.look_up(situation)))

    def _number(self, reading: Reading) -> int:
        return self._numbers.setdefault(reading, len(self._numbers) + 1)

    def _number_of(self, obs: Any, info: Any) -> int:
        reading = self._reader.read(obs, info, ruled=self._ruled)
        if self._reader.witness and reading not in self._numbers:
            self._met[reading] = Met.at(self._reader, obs, info)
        return self._number(reading)

    def _rows(self, numbers: np.ndarray) -> Array:
        """This is where the guide is asked, about all that is new at once."""
        if len(self._numbers) >= len(self._advice):
            new = list(self._numbers)[len(self._advice) - 1 :]
            self._advice = np.vstack([self._advice, self._advise(new)], dtype=np.float32)
            if witness := self._reader.witness:
                for text, ruled in new:
                    witness(self._met.pop((text, ruled), Met(text, None, ruled, None)))
        return self._advice[numbers]

    def situations(self, step: Step) -> Any:
        """What `of_rollout` needs. Under `jit` that may be the observations, to describe later."""
        if step.xp is np:
            return step.map(self._number_of, step.active, 0)
        return {"codes": self._codes(step)} if self._reader.situation else {"obs": step.obs}

    def of_rollout(self, situations: Any, active: np.ndarray) -> Array:
        """The advice at each step and row."""
        if isinstance(situations, np.ndarray):
            return self._rows(situations)
        numbers = np.zeros(active.shape, int)
        if "codes" in situations:
            numbers[active] = self._numbers_of_codes(situations["codes"][active])
        else:
            import jax

            from guiderail.envs.adapters.backends.jax_batch import unstacked

            rows = unstacked(jax.tree.map(lambda leaf: leaf[active], situations["obs"]))
            numbers[active] = [self._number_of(obs, {}) for obs in rows]
        return self._rows(numbers)

    def _codes(self, step: Step) -> Array:
        situation = self._reader.require_situation()
        found = step.map(lambda obs, _: situation(obs), step.xp.ones_like(step.active), False)
        self._as_given = (found.dtype, found.shape[1:])
        return found.reshape(len(found), -1).astype(np.int32)

    def _numbers_of_codes(self, codes: np.ndarray) -> np.ndarray:
        whole_rows = np.ascontiguousarray(codes).view(f"V{codes.itemsize * codes.shape[1]}")
        _, firsts, places = np.unique(whole_rows.ravel(), return_index=True, return_inverse=True)
        dtype, shape = self._as_given
        distinct = codes[firsts].astype(dtype).reshape(-1, *shape).tolist()
        return np.array([self._of_situation(tuple(s) if shape else s) for s in distinct], int)[
            places
        ]

    def init(self, step: Step) -> Lookup | None:
        """The state for `look_up`. The host needs none."""
        if (xp := step.xp) is np:
            return None
        codes = self._codes(step)
        situations = xp.zeros((LEAST_ROWS, codes.shape[1]), np.int32)
        advice = xp.zeros((LEAST_ROWS, self._advice.shape[1]))
        return Lookup(situations, advice, xp.int32(0), xp.zeros_like(step.active), codes)

    def look_up(self, state: Any, step: Step, rows: Array) -> tuple[Lookup | None, Array]:
        """The advice in some rows of one step."""
        if state is None:
            return None, self._rows(step.map(self._number_of, rows, 0))
        codes, in_use = self._codes(step), step.xp.arange(len(state.advice)) < state.size
        found = (codes[:, None] == state.situations).all(axis=-1) & in_use
        missed = rows & ~found.any(axis=1) & ~state.missed
        first_missed = where(missed, codes, state.first_missed)
        state = state._replace(missed=state.missed | missed, first_missed=first_missed)
        return state, state.advice[found.argmax(axis=1)]

    def ask(self, start: Lookup, end: Lookup) -> Lookup | None:
        """As `Guidance.ask`."""
        if not (missed := np.asarray(end.missed)).any():
            return None
        new = np.unique(np.asarray(end.first_missed)[missed], axis=0)
        codes = np.vstack([np.asarray(start.situations)[: int(start.size)], new])
        advice, room = self._rows(self._numbers_of_codes(codes)), len(start.advice)
        while room < len(codes):
            room *= GROWTH
        codes, advice, size = *(_padded(part, room) for part in (codes, advice)), len(codes)
        return start._replace(situations=codes, advice=advice, size=np.int32(size))


def _padded(table: np.ndarray, rows: int) -> np.ndarray:
    return np.pad(table, [(0, rows - len(table)), (0, 0)])
