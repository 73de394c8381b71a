"""Orders to try the mediator on, each with its scene and perhaps the right answer."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from guiderail.envs.wildfire.island import REGIONS, VILLAGE, WAYPOINTS
from guiderail.errors import suggest
from guiderail.studies.wildfire.guidance.orders.mediator import Understood
from guiderail.studies.wildfire.guidance.reports import Plane, Point, Scene

MAX_LISTED = 100  # planes or fires


def _region(name: Any) -> int:
    plain = " ".join(re.findall(r"[a-z]+", str(name).lower().replace("centre", "center")))
    plain = "center center" if plain == "center" else plain
    if plain not in REGIONS:
        raise ValueError(f"{str(name)[:40]!r} is no region; {suggest(plain[:40], REGIONS)}")
    return REGIONS.index(plain)


Region = Annotated[int, BeforeValidator(_region)]


class _Loose(BaseModel):
    """Keys in any letter case. Others are the user's own notes."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _lower(cls, data: Any) -> Any:
        return (
            {k.strip().lower(): v for k, v in data.items()} if isinstance(data, Mapping) else data
        )


class _Place(_Loose):
    position: Point | None = None
    region: Region | None = None

    @model_validator(mode="after")
    def _is_somewhere(self) -> Self:
        if self.position is None and self.region is None:
            raise ValueError("needs a `position` or a `region`")
        return self

    @property
    def point(self) -> Point:
        return self.position or WAYPOINTS[self.region or 0]


class _Agent(_Place):
    id: int = Field(ge=0)
    holding_water: bool = True


class _State(_Loose):
    agents: list[_Agent] = Field(min_length=1, max_length=MAX_LISTED)
    fires: list[_Place] = Field([], max_length=MAX_LISTED)
    village: _Place = _Place(position=VILLAGE)


class _Task(_Loose):
    agent: int
    region: Region


class Case(_Loose):
    id: int | str
    kind: str = ""
    order: str
    state: _State
    tasks: list[_Task] | None = None

    @property
    def scene(self) -> Scene:
        planes = {agent.id: Plane(agent.point, agent.holding_water) for agent in self.state.agents}
        return Scene(
            planes, tuple(fire.point for fire in self.state.fires), self.state.village.point
        )

    def result(self, understood: Understood) -> dict[str, Any]:
        tasks = [{"agent": plane, "region": REGIONS[at]} for plane, at in understood.tasks.items()]
        keys = ("tasks", "released") if understood.exact else ("proposed", "proposed_released")
        read = zip(keys, (tasks, understood.released), strict=True)
        return {"id": self.id, "tasks": [], "by": understood.by} | {k: v for k, v in read if v}


def accuracy(results: Sequence[tuple[Case, Understood]]) -> Iterator[str]:
    """Exact matches of the whole assignment: in all, by who resolved it, and by kind."""
    counted, right = Counter[str](), Counter[str]()
    for case, understood in results:
        if case.tasks is not None:
            groups = ["accuracy", f"  by {understood.by}"]
            if case.kind:
                groups.append(f"  kind {case.kind}")
            counted.update(groups)
            right.update(groups * (understood.tasks == {t.agent: t.region for t in case.tasks}))
    for group in sorted(counted, key=lambda group: (group != "accuracy", group)):
        yield f"{group}: {right[group]} of {counted[group]} ({right[group] / counted[group]:.0%})"
