"""How far training has come, for a `GuidedEnv` that is one copy among several."""

from collections import Counter

from guiderail.errors import GuiderailError
from guiderail.rl.external.callers import frames

# The loops in which Gymnasium and Stable-Baselines3 run a copy in a process of its own.
WORKERS = ("gymnasium.vector.async_vector_env", "stable_baselines3.common.vec_env.subproc_vec_env")

_taken = Counter[tuple[object, ...]]()  # in this process, by all copies of each kind


class SharedSteps:
    """The steps of all copies of one kind in this process, since the first step of this one.

    So copies that step in turn count together, and a later training starts from 0.
    """

    def __init__(self, kind: tuple[object, ...]) -> None:
        self._kind = kind
        self._start: int | None = None

    def add(self) -> None:
        if self._start is None:
            self._start = _taken[self._kind]
        _taken[self._kind] += 1

    @property
    def total(self) -> int:
        return 0 if self._start is None else _taken[self._kind] - self._start


def require_one_process(caller: str) -> None:
    """Call it in `reset`."""
    if any(
        frame.f_globals.get("__name__") in WORKERS and "worker" in frame.f_code.co_name
        for frame in frames()
    ):
        raise GuiderailError(
            f"{caller}: this copy runs in a process of its own, and cannot count the other copies' "
            "steps, over which its guidance fades. Give it `num_envs`, the number of copies"
        )
