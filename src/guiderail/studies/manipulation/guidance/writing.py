"""The chain for a large model, which writes each link as JSON. Replies are parsed, never run."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator

from guiderail.io.settings import AnyCase, KeyFaultError, fault_in_words
from guiderail.llm.replies import final_object
from guiderail.studies.manipulation.guidance.chain import (
    GOALS,
    MODES,
    PRIMITIVES,
    SUB_TASKS,
    Chain,
    RefusedError,
)
from guiderail.studies.manipulation.guidance.plan import (
    MAX_MODES,
    Frame,
    Grasp,
    ModeName,
    Move,
    Pick,
    Step,
    Style,
    Transport,
    check_step,
)
from guiderail.studies.manipulation.guidance.wording import INSTRUCTIONS
from guiderail.study import Settings

MAX_TOKENS = 600

Sentence = Annotated[str, Field(min_length=1, max_length=400)]
Answer = TypeVar("Answer", bound=BaseModel)


class _SubTasks(Settings):
    sub_tasks: tuple[Sentence, ...] = Field(min_length=1, max_length=2)


class _Primitive(Settings):
    primitive: Annotated[Literal["pick", "transport"], AnyCase]
    object: Frame
    target: Frame | None = None
    style: Style | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if self.primitive == "transport" and not (self.target and self.style):
            raise ValueError("a transport needs a `target` and a `style`")
        return self


class _Way(Settings):
    name: ModeName
    how: Sentence


class _Ways(Settings):
    modes: tuple[_Way, ...] = Field(min_length=1, max_length=MAX_MODES)


def steps_in_writing(chain: Chain) -> list[Step]:
    sub_tasks = _ask(chain, SUB_TASKS, INSTRUCTIONS[chain.name], "sub_tasks", _SubTasks).sub_tasks
    return [_step(chain, at, sub_task) for at, sub_task in enumerate(sub_tasks)]


def _step(chain: Chain, at: int, sub_task: str) -> Step:
    chain.written.append([])
    ask, task = partial(_ask, chain, sub_task=sub_task), chain.task

    def fits(found: _Primitive) -> None:
        check_step(task, at, found.object, found.target if found.primitive == "transport" else None)

    does = ask(PRIMITIVES, sub_task, "primitive", _Primitive, fits)
    ways = ask(MODES, sub_task, "modes", _Ways, primitive=does.primitive).modes
    kind: type[Grasp | Move] = Grasp if does.primitive == "pick" else Move
    goal = partial(ask, prompt=f"{does.primitive}_goal", shape=kind, check=lambda m: m.check(task))
    modes = [goal(GOALS, way.name, name=way.name, how=way.how) for way in ways]
    if does.primitive == "pick":
        return Pick(object=does.object, modes=modes)
    return Transport(style=does.style, object=does.object, target=does.target, modes=modes)


def _ask(
    chain: Chain,
    link: str,
    about: str,
    prompt: str,
    shape: type[Answer],
    check: Callable[[Answer], None] = lambda _: None,
    **values: Any,
) -> Answer:
    """A bad answer is asked for once more, with its fault."""
    found: list[Answer] = []
    faults = ["it was empty, cut off or a refusal"]

    def fault(text: str) -> str | None:
        chain.note(link, about, text)
        try:
            found.append(_read(text, shape))
            check(found[-1])
        except ValidationError as errors:
            faults.append(fault_in_words(errors))
        except KeyFaultError as error:
            faults.append(": ".join(filter(None, [".".join(map(str, error.keys)), str(error)])))
        else:
            return None
        return faults[-1]

    question = replace(chain.question(prompt, **values), max_tokens=MAX_TOKENS)
    chain.written[-1].append(question)
    if chain.model.write([question], fault) == [None]:
        raise RefusedError(f"its answer on {link} was unusable twice: {faults[-1]}")
    return found[-1]


def _read(text: str, shape: type[Answer]) -> Answer:
    if (found := final_object(text, shape)) is None:
        raise KeyFaultError(message="it held no JSON object")
    return found
