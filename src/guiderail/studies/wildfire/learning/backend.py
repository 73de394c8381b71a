"""A batch of wildfire environments, whether our simulator or a Unity build runs them."""

from typing import Any, NamedTuple, Protocol

from jaxtyping import Bool, Float, Int

from guiderail.envs.wildfire.island import BOUNDARY, region_at
from guiderail.envs.wildfire.measures import FIRE, POSITION, SEEN
from guiderail.rl.interfaces import Array, Envs, Step


class Backend(Envs, Protocol):
    """A step's `obs` is a `View`. A plane's action is its steering, and then 1 to drop or 0."""

    def cut(self, step: Step, rows: Array) -> Step:
        raise TypeError("no guide of this study ends an episode")


class Inputs(NamedTuple):
    """What a pilot is given, for each plane. The last two decide its chance in a test."""

    vector: Array
    image: Array | None
    episode: Array
    clock: Array


class View(NamedTuple):
    """The environments at one moment, as a guide sees them."""

    vector: Float[Any, "envs planes 8"]
    finished: Bool[Any, "envs planes"]  # for good; the time limit finishes no plane
    over: Bool[Any, "envs"]
    episode: Int[Any, "envs"]
    clock: Int[Any, "envs"]
    village: Float[Any, "envs 2"]
    tally: Array = None  # for each env, a `Tally` on the step that ends its episode, or zeros
    ground: Array = None  # the state of each cell, for a person or a film, if the backend tells it
    lookout: Array = None  # whether each region burns, where there are several fires

    @property
    def flying(self) -> Bool[Any, "envs planes"]:
        return ~(self.finished | self.over[:, None])

    def positions(self, env: int) -> list[list[float]]:
        return (BOUNDARY * self.vector[env, :, POSITION]).tolist()  # type: ignore[no-any-return]

    def fires(self, env: int) -> list[list[float]]:
        """The nearest fire of each flying plane that sees one."""
        seeing = (self.vector[env, :, SEEN] > 0) & self.flying[env]
        return (BOUNDARY * self.vector[env, seeing, FIRE]).tolist()  # type: ignore[no-any-return]

    def reported(self, env: int) -> tuple[int, ...]:
        """The regions with fire that a controller is told of, by the lookout or the planes."""
        if self.lookout is not None:
            return tuple(region for region, burns in enumerate(self.lookout[env]) if burns)
        return tuple(sorted(set(map(region_at, self.fires(env)))))


def as_step(view: View, image: Array | None, may_drop: Array, reward: Array, flew: Array) -> Step:
    """Merge the env and plane axes. `flew` marks the planes that acted on the way here."""
    over, episode, clock = (
        part.repeat(flew.shape[1]) for part in (view.over, view.episode, view.clock)
    )
    flying, finished, flew = view.flying.ravel(), view.finished.ravel(), flew.ravel()
    images = None if image is None else image.reshape(-1, *image.shape[2:])
    return Step(
        obs=view,
        info=None,
        inputs=Inputs(view.vector.reshape(len(over), -1), images, episode, clock),
        legal=may_drop.ravel(),
        reward=reward.ravel(),
        first=flying & (clock == 0),
        active=flying,
        terminated=flew & finished,
        truncated=flew & over & ~finished,
        over=over,
        time=clock,
        episode=episode,
        score=None,  # the tally has it
    )
