"""The studies that parse replies read past a draft."""

import gymnasium
import pytest
from pydantic import BaseModel

import guiderail
from guiderail.studies.excavation.guidance.replies import read_mode
from guiderail.studies.manipulation.guidance import writing
from guiderail.studies.wildfire.guidance.orders.task_lines import read_tasks
from support.providers import Say


def blocks(*texts):
    return "\nOr:\n".join(f"```\n{text}\n```" for text in texts)


def test_a_formula(server, store):
    server.answer = lambda _: Say(blocks("-speed", "speed"))
    model = guiderail.get_model("openai/any", api_base=server.address(), store=store.folder)
    keys = {"instruction": "Climb.", "features": lambda obs: {"speed": abs(obs[1])}, "samples": 300}
    env = gymnasium.make("MountainCar-v0")
    guided = guiderail.GuidedEnv(env, "formula", steps=100, model=model, **keys)
    assert guided.advice["formula"] == "speed"


@pytest.mark.parametrize(
    ("text", "mode"),
    [
        ("I would use delegate_to_llm here.", "operator"),
        ("delegate_to_rl is too coarse.\nAnswer: delegate_to_llm", "operator"),
        ("Not delegate_to_rl but intervention", None),
    ],
)
def test_who_drives_an_excavator(text, mode):
    assert read_mode(text) == mode


@pytest.mark.parametrize(
    ("last", "tasks"),
    [
        ("agent 0 go to bottom right", {0: 8}),
        ("none", {}),
        ("agent 2 go to bottom right", {0: 0, 1: 0, 2: 8}),
    ],
)
def test_where_planes_go(last, tasks):
    draft = "agent 0 go to top left\nagent 1 go to top left"
    assert read_tasks(blocks(draft, last), range(3))[0] == tasks


def test_a_link_of_a_robots_plan():
    class Link(BaseModel):
        primitive: str

    text = blocks('{"primitive": "pick"}', '{"primitive": "transport"}')
    assert writing._read(text, Link).primitive == "transport"
