"""Random play, which tries all that the user gave before anything trains. Also the datasets."""

from collections import Counter
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

import numpy as np
from gymnasium.spaces import flatten_space

from guiderail.envs import CheckedEnv, Reader
from guiderail.io import write_atomic
from guiderail.rl import Scales
from guiderail.studies.gymnasium.settings import Sampling
from guiderail.study import GuiderailError, Job, Settings

FILE = "sample.json"
TRIAL = 1000  # steps on which the user's functions are first tried
HORIZON = 0.99  # the discount of the returns whose size is measured
UNBOUNDED = 1e6  # environments write the largest float for "no bound"


S = TypeVar("S", bound=Settings)


def read_sample(kind: type[S], folder: Path) -> S:
    return kind.model_validate_json((folder / FILE).read_bytes())


class Situation(Settings):
    description: str
    legal: tuple[int, ...] | None  # None, where all actions are
    ruled: int | None
    steps: int


class Situations(Settings):
    format: Literal[1] = 1
    seen: tuple[Situation, ...]

    @property
    def descriptions(self) -> Counter[str]:
        counts = Counter[str]()
        for situation in self.seen:
            counts[situation.description] += situation.steps
        return counts

    def expected(self, steps: int) -> int:
        """How many descriptions so many steps would meet, by Chao's estimate from the rare ones."""
        counts = self.descriptions
        times = Counter(counts.values())
        unseen = times[1] * (times[1] - 1) // (2 * (times[2] + 1))
        return max(len(counts), min(len(counts) + unseen, steps))

    def too_many(self, steps: int) -> str:
        counts = self.descriptions
        return (
            f"`describe` gives too many descriptions: {len(counts):,} in {counts.total():,} random "
            f"steps, so about {self.expected(steps):,} in training, and each is a question for the "
            "model. Use words or round numbers, and leave out what does not bear on the choice"
        )


class Sample(NamedTuple):
    scales: Scales
    situations: Situations


def sample(settings: Sampling, *, words: bool = True) -> Sample:
    """Whole episodes, until they have `samples` steps."""
    task, random = settings.task, np.random.default_rng(0)
    reader = Reader(settings.words, task.actions) if words else None
    seen = Counter[tuple[object, ...]]()
    sums, squares, values, steps, episode, ended = 0.0, 0.0, 0.0, 0, 0, False
    with CheckedEnv(task) as env:
        points = env.points
        while steps < settings.samples:
            env.reset("sample", 0, episode)
            episode, value, over = episode + 1, 0.0, False
            while not over:
                legal = tuple(np.flatnonzero(env.legal).tolist())
                if reader:
                    text, ruled = reader.describe(env.observation), reader.rule(env.observation)
                    seen[text, None if env.legal.all() else legal, ruled] += 1
                inputs = env.inputs.astype(float)
                sums, squares, steps = sums + inputs, squares + inputs**2, steps + 1
                choice = np.array(legal[random.integers(len(legal))])
                reward, *ends = env.step(choice if points is None else points[choice])
                value = HORIZON * value + reward
                values, over = values + value**2, any(ends)
            ended |= not env.endless
        if not ended:
            raise GuiderailError(
                f"`environment`: episodes of {task.environment} never end: none did in "
                f"{env.steps:,} random steps. Set `max_episode_steps`"
            )
        middle, reach = _spans(env, np.divide(sums, steps), np.divide(squares, steps))
    return Sample(
        Scales(middle=middle.tolist(), reach=reach.tolist(), value=max(1, (values / steps) ** 0.5)),
        Situations(
            seen=tuple(
                Situation.model_validate(dict(zip(Situation.model_fields, (*key, n), strict=True)))
                for key, n in seen.items()
            )
        ),
    )


def _spans(env: CheckedEnv, mean: np.ndarray, square: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """By an input's bounds or, where it has none, by its spread. A one-hot stays as it is."""
    box = flatten_space(env.space)
    low, high = (
        np.clip(getattr(box, end), -UNBOUNDED, UNBOUNDED, dtype=float) for end in ("low", "high")
    )
    bounded, unit = high - low < UNBOUNDED, (low == 0) & (high == 1)
    middle = np.where(bounded, (low + high) / 2, mean)
    reach = np.where(bounded, (high - low) / 2, 2 * np.sqrt(np.maximum(square - mean**2, 0)))
    return np.where(unit, 0, middle), np.where(unit | (reach < 1e-8), 1, reach)


def environment(job: Job[Sampling]) -> None:
    """It tries the user's functions too, so that not even the unguided arm trains in vain."""
    write_atomic(job.out / FILE, sample(job.settings, words=False).scales.model_dump_json())
    with job.unwatched():
        sample(job.settings.model_copy(update={"samples": min(job.settings.samples, TRIAL)}))


def descriptions(job: Job[Sampling]) -> None:
    write_atomic(job.out / FILE, sample(job.settings).situations.model_dump_json())
