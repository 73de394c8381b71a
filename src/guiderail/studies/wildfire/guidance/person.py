"""A person as the guide. Orders come at any step, and pre-empt what a plane was doing."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from guiderail.envs.wildfire.island import BURNING, CENTRES, region_at
from guiderail.envs.wildfire.measures import TANK
from guiderail.studies.wildfire.guidance.intervention import Guide
from guiderail.studies.wildfire.guidance.orders.log import Order, logged, read_orders
from guiderail.studies.wildfire.guidance.orders.mediator import Helper, Understood, mediate
from guiderail.studies.wildfire.guidance.prompts import Prompts, key_of
from guiderail.studies.wildfire.guidance.reports import Advice, Plane, Scene
from guiderail.studies.wildfire.learning.backend import View
from guiderail.studies.wildfire.settings import Control, Phase
from guiderail.study import Model, Settings


def scene_of(view: View, env: int) -> Scene:
    """A person sees the whole map where the backend shows it: a fire for each burning region."""
    burning = (
        view.fires(env)
        if view.ground is None
        else CENTRES[np.argwhere(view.ground[env] >= BURNING)[:, ::-1]].tolist()
    )
    by_region = defaultdict(list)
    for point in burning:
        by_region[region_at(point)].append(point)
    planes = {
        plane: Plane((x, y), bool(view.vector[env, plane, TANK]))
        for plane, (x, y) in enumerate(view.positions(env))
        if view.flying[env, plane]
    }
    fires = tuple(tuple(np.mean(points, axis=0).tolist()) for points in by_region.values())
    return Scene(planes, fires, tuple(view.village[env].tolist()))


def as_advice(orders: Sequence[Understood]) -> Advice:
    """Of all that were given at one step. The last for a plane wins."""
    last: dict[int, int | None] = {}
    for order in orders:
        last |= dict.fromkeys(order.released) | order.tasks
    return Advice(
        tasks={plane: region for plane, region in last.items() if region is not None},
        released=tuple(plane for plane, region in last.items() if region is None),
        questions=tuple(key_of(question) for order in orders for question in order.questions),
        failures=sum(order.dropped for order in orders),
    )


def replaying(
    orders: Iterable[Order],
    phase: Phase,
    helper: Helper | None,
    heard: list[Settings] | None = None,
) -> Guide:
    """A log's tasks are flown again, and other orders are read. Each is added to `heard`."""
    texts: dict[tuple[int, int | None], list[tuple[int, Order]]] = defaultdict(list)
    for line, order in enumerate(orders):
        if order.phase in (None, phase):
            texts[order.step, order.episode].append((line, order))

    def guide(view: View, free: np.ndarray) -> dict[int, Advice]:
        advice = {}
        moments = zip(view.episode.tolist(), view.clock.tolist(), strict=True)
        for env, (episode, step) in enumerate(moments):
            due = sorted(texts.get((step, None), []) + texts.get((step, episode), []))
            if due and not view.over[env]:
                scene = scene_of(view, env)
                read = [(order.text, mediate(order.to_obey, scene, helper)) for _, order in due]
                advice[env] = as_advice([understood for _, understood in read])
                if heard is not None:
                    heard.extend(logged(*pair, phase, episode, step) for pair in read)
        return advice

    return guide


def make_guide(
    control: Control,
    files: Mapping[Path, Path],
    model: Model,
    phase: Phase,
    heard: list[Settings] | None,
) -> Guide:
    assert control.log
    helper = Helper(model, control.form, Prompts.of(control, files)) if control.form else None
    return replaying(read_orders(files[control.log]), phase, helper, heard)
