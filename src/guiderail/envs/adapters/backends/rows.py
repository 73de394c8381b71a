"""A batch of observations that can also be read one at a time."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any


def _rows_of(batch: Any) -> list[Any]:
    if isinstance(batch, dict):
        columns = map(_rows_of, batch.values())
        return [dict(zip(batch, row, strict=True)) for row in zip(*columns, strict=True)]
    if isinstance(batch, tuple) and not isinstance(batch[0], str):  # texts come as a tuple too
        return list(zip(*map(_rows_of, batch), strict=True))
    return list(batch)


class Rows(Sequence[Any]):
    """The network takes the `batch` whole. It is split only for the user's functions."""

    def __init__(self, batch: Any, split: Callable[[Any], list[Any]] = _rows_of) -> None:
        self.batch, self._split = batch, split

    @cached_property
    def _rows(self) -> list[Any]:
        return self._split(self.batch)

    def __getitem__(self, row: Any) -> Any:
        return self._rows[row]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)
