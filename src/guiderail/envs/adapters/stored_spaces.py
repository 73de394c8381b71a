"""Gymnasium's spaces as data for JSON, as far as a policy depends on them."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from guiderail.envs.adapters.inputs import is_text


def as_data(space: Space[Any], *, bounds: bool = False) -> dict[str, Any] | None:
    """None for a kind that cannot be stored. A Box keeps its `bounds` only if asked."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys = [*space.spaces] if isinstance(space, spaces.Dict) else None
        parts = [as_data(space[key]) for key in keys or range(len(space))]  # type: ignore[index]
        return {"kind": "parts", "keys": keys, "parts": parts} if all(parts) else None
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        counts = space.nvec if isinstance(space, spaces.MultiDiscrete) else space.n
        return {"kind": "choices", "counts": counts.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "flags", "shape": space.shape}
    if isinstance(space, spaces.Box):
        ends = [end.astype(str).tolist() for end in (space.low, space.high)] if bounds else None
        return {"kind": "box", "shape": space.shape, "dtype": str(space.dtype), "bounds": ends}
    return {"kind": "text"} if is_text(space) else None


def as_space(data: dict[str, Any]) -> Space[Any]:
    match data:
        case {"kind": "parts", "keys": None, "parts": parts}:
            return spaces.Tuple(map(as_space, parts))
        case {"kind": "parts", "keys": keys, "parts": parts}:
            return spaces.Dict([*zip(keys, map(as_space, parts), strict=True)])
        case {"kind": "choices", "counts": int(count), "start": start}:
            return spaces.Discrete(count, start=start)
        case {"kind": "choices", "counts": counts, "start": start}:
            return spaces.MultiDiscrete(counts, start=start)
        case {"kind": "flags", "shape": shape}:
            return spaces.MultiBinary(shape)
        case {"kind": "box", "shape": shape, "dtype": dtype, "bounds": bounds}:
            low, high = np.array(bounds, float).astype(dtype) if bounds else (0, 1)
            return spaces.Box(low, high, tuple(shape), np.dtype(dtype).type)
    return spaces.Text(1)
