import json
import math
from copy import deepcopy
from functools import reduce
from operator import getitem

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guiderail.envs.manipulation.tasks import TASKS
from guiderail.errors import GuiderailError
from guiderail.llm.client import Client
from guiderail.llm.config import ModelConfig
from guiderail.llm.question import Scores
from guiderail.studies.manipulation.guidance.asking import plans_and_cases
from guiderail.studies.manipulation.guidance.fidelity import agreement
from guiderail.studies.manipulation.guidance.options import Options
from guiderail.studies.manipulation.guidance.plan_file import plan_files, read_plan, write_plan
from guiderail.studies.manipulation.guidance.scramble import scrambled
from guiderail.studies.manipulation.guidance.scripted import default_plan, scripted_plan
from guiderail.studies.manipulation.guidance.stage import scramble_of
from support.project import ROOT
from support.script import Script

BOX = scripted_plan("put_box").model_dump(mode="json")
GRASP, MOVE = ("steps", 0, "modes", 0), ("steps", 1, "modes", 0)
SIDE, TOP = BOX["steps"][0]["modes"]


def changed(keys, value):
    plan = deepcopy(BOX)
    reduce(getitem, keys[:-1], plan)[keys[-1]] = value
    return plan


@pytest.mark.parametrize(
    ("keys", "value", "reason"),
    [
        ((*GRASP, "point", "frame"), "bx", "point.frame: unknown frame 'bx'; did you mean 'box'"),
        ((*MOVE, "entry", "frame"), "cube", "entry.frame: unknown frame 'cube'"),
        ((*MOVE, "align", 1, "to", "frame"), "cube", "align[1].to.frame: unknown frame 'cube'"),
        ((*GRASP, "point", "offset", 1), math.nan, "offset[1]: should be a finite number"),
        ((*MOVE, "target_point", "offset", 2), math.inf, "offset[2]: should be a finite number"),
        ((*GRASP, "point", "offset", 0), 6, "offset: is 6 m long; the limit is 0.5"),
        ((*GRASP, "point", "offset", 0), "1/0", "offset[0]: should be a number"),
        ((*GRASP, "point", "offset", 0), False, "offset[0]: should be a number"),
        ((*GRASP, "closing", "axis"), "-y", "box +y and box -y can be within 10 degrees"),
        ((*GRASP, "closing"), {"frame": "world", "axis": "y"}, "box +y and world +y can be"),
        ((*MOVE, "align", 1, "object_axis"), "-y", "align: box +y and box -y can be within"),
        ((*MOVE, "align", 0, "to", "axis"), "+y", "align: shelf +y and world +z can be within"),
        ((*MOVE, "orientation"), "keep", "align: goes with `orientation: align`"),
        ((*GRASP, "code"), "import os", "code: unknown key"),
        ((*GRASP, "name"), "=cmd()", "name: should be one line of text that starts with a letter"),
        ((*GRASP, "name"), "side\x1b[2J", "name: should be one line"),
        ((*GRASP, "name"), "Top", "modes: two are called 'top'"),
        (GRASP[:-1], [], "modes: needs at least 1"),
        (GRASP[:-1], [TOP | {"name": f"m{n}"} for n in range(9)], "modes: takes at most 8"),
        (("steps", 1, "object"), "shelf", "transports 'shelf', which was not just picked"),
        (("steps",), BOX["steps"][::-1], "transports 'box', which was not just picked"),
        (("steps",), BOX["steps"][:1] * 2, "steps[1]: would never start"),
        (("steps", 0, "primitive"), "push", "primitive: should be 'pick' or 'transport'"),
        (("schema",), 2, "schema: should be 1"),
    ],
)
def test_a_bad_plan_is_refused_with_its_reason(tmp_path, keys, value, reason):
    (tmp_path / "plan.json").write_text(json.dumps(changed(keys, value), indent=1))
    with pytest.raises(GuiderailError, match=r"plan\.json, line \d+: ") as raised:
        read_plan(tmp_path / "plan.json")
    assert reason in str(raised.value)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.upper().replace("NULL", "null").replace("SCRIPTED", "scripted"),
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: text.replace('"+', '"'),
        lambda text: json.dumps(json.loads(text), indent="\t"),
        lambda text: json.dumps(json.loads(text), separators=(",", ":")),
    ],
)
def test_a_plan_as_people_save_it_is_the_same_plan(tmp_path, saved):
    write_plan(path := tmp_path / "Put_Box.JSON", scripted_plan("put_box"))
    path.write_bytes(saved(path.read_text()).encode())
    assert plan_files(tmp_path) == {"put_box": path}
    assert [*map(str.lower, read_plan(path).lines())] == [*scripted_plan("put_box").lines()]
    with pytest.raises(GuiderailError, match="is a plan for put_box, not for take_lid"):
        read_plan(path, "take_lid")


@pytest.mark.parametrize("name", ["côté", "横から", "level (wide faces)"])
def test_a_mode_may_be_named_in_any_words(tmp_path, name):
    text = json.dumps(changed((*GRASP, "name"), name), ensure_ascii=False)
    (tmp_path / "plan.json").write_text(text, "utf-8")
    assert read_plan(tmp_path / "plan.json").steps[0].modes[0].name == name


@given(st.sampled_from(list(TASKS)), st.integers(0, 2**31))
def test_a_scramble_is_a_valid_plan_with_the_same_steps(task, seed):
    plan = scripted_plan(task)
    drawn = scrambled(plan, seed)
    assert drawn == scrambled(plan, seed) == plan.model_validate(drawn.model_dump())
    assert [(str(s), len(s.modes)) for s in drawn.steps] == [
        (str(s), len(s.modes)) for s in plan.steps
    ]


@pytest.mark.parametrize("task", TASKS)
def test_scrambles_differ_and_are_less_often_right(task):
    plans = [scrambled(scripted_plan(task), seed) for seed in range(20)]
    assert len(set(plans)) > 3
    assert sum(agreement(task, plan) for plan in plans) / 20 < 0.6
    assert (agreement(task, scripted_plan(task)), agreement(task, None)) == (1, 0)


def test_a_mode_that_cannot_work_earns_no_fidelity():
    o, plan = Options(TASKS["peg_insert"]), scripted_plan("peg_insert")
    by_head = o.pick(plan.steps[0].modes[1])
    unturned = o.transport("insert", o.move("m", "head", "inside", entry="from the front"))
    for steps in ((by_head, plan.steps[1]), (plan.steps[0], unturned), plan.steps[:1]):
        assert agreement("peg_insert", plan.model_copy(update={"steps": steps})) == 0.5


@pytest.mark.reference
def test_manipulation_reference_plans_agree_with_ours_but_for_stacking(reference_plan):
    shares = {task: agreement(task, reference_plan(task)) for task in TASKS}
    assert shares == dict.fromkeys(TASKS, 1) | {"stack_cube": 0.5}
    rough = read_plan(ROOT / "config/plans/stack_cube_rough.yaml")
    theirs = reference_plan("stack_cube")
    assert [str(s.modes[0]) for s in rough.steps] == [str(s.modes[0]) for s in theirs.steps]


@pytest.fixture
def ask(laptop, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)

    def planned(script, form="text", task="put_box"):
        asking = laptop.asking(ModelConfig(name="test/any"), form)
        return plans_and_cases([task], Client(script, tmp_path / "journal"), asking, {})[0][task]

    return planned


def test_the_chains_of_all_tasks_are_asked_together_and_give_their_own_plans(laptop, monkeypatch):
    class Shortest:
        calls = 0

        def choose(self, questions):
            self.calls += 1
            return [Scores(tuple(1 / len(c) ** 9 for c in q.choices)) for q in questions]

    monkeypatch.chdir(ROOT)
    asking, together = laptop.asking(ModelConfig(name="test/any"), "choices"), Shortest()
    plans, most = plans_and_cases(list(TASKS), together, asking, {})[0], 0
    for task in TASKS:
        alone = Shortest()
        assert plans_and_cases([task], alone, asking, {})[0] == {task: plans[task]}
        most = max(most, alone.calls)
    assert together.calls == most


def written(*grasps):
    """A large model's side of the chain, for the box's pick alone."""
    ways = {"modes": [{"name": "side", "how": "from the side"}]}
    said = [{"sub_tasks": ["grasp the box"]}, {"primitive": "Pick", "object": "box"}, ways, *grasps]
    return [part if isinstance(part, str) else json.dumps(part) for part in said]


def test_a_large_model_writes_each_link(ask):
    said = [{"sub_tasks": ["grasp it", "shelve it"]}]
    for step in BOX["steps"]:
        ways = [
            {"name": mode["name"], "how": f"{{{{ 6*7 }}}} {mode['name']}"} for mode in step["modes"]
        ]
        said += [{k: v for k, v in step.items() if k != "modes"}, {"modes": ways}, *step["modes"]]
    script = Script(*(f"Here it is:\n```json\n{json.dumps(part)}\n```" for part in said))
    planned = ask(script)
    assert planned.plan == scripted_plan("put_box").model_copy(update={"planner": "test/any"})
    links = ["primitives", "modes", "goal poses", "goal poses"]
    assert [exchange.link for exchange in planned.exchanges] == ["sub-tasks", *links, *links]
    assert "shelve it" in script.asked[-1].text
    assert "{{ 6*7 }} lying" in script.asked[-1].text


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (SIDE | {"point": {"frame": "mug", "offset": [0, 0, 0]}}, "unknown frame 'mug'"),
        (SIDE | {"point": {"frame": "box", "offset": [0, math.nan, 0]}}, "finite number"),
        (SIDE | {"closing": SIDE["approach"]}, "within 10 degrees of parallel"),
        ("robot.pick(box, __import__('os').abort())", "it held no JSON object"),
        ('{"name": ' + "[" * 5000 + "}", "recursion limit exceeded"),
    ],
    ids=["frame", "offset", "axes", "code", "nesting"],
)
def test_a_models_bad_plan_is_asked_for_again_and_then_reported(ask, bad, reason):
    refused = ask(script := Script(*written(bad, bad)))
    assert refused.plan is None
    assert reason in refused.fault
    assert reason in script.asked[-1].earlier[1]
    assert scramble_of(refused, 0).plan is None
    (pick,) = ask(Script(*written(bad, SIDE))).plan.steps
    assert pick.modes == scripted_plan("put_box").steps[0].modes[:1]


def choosing(*wanted):
    rest = iter(wanted)
    return Script(say=lambda request: "ABCDEF"[request.choices.index(next(rest))])


def test_a_small_model_builds_a_plan_from_choices(ask):
    pick = ("box", "centre", "from the side", "wide faces")
    move = ("move it to the shelf", "put down", "side first", "centre", "middle", "from the front")
    plan = ask(choosing(*pick, *move), "choices").plan
    assert [(str(step), *map(str, step.modes)) for step in plan.steps] == [
        (str(step), str(step.modes[0])) for step in scripted_plan("put_box").steps
    ]
    assert len(ask(choosing(*pick, "lift it, and stop"), "choices").plan.steps) == 1
    assert "would grasp the shelf" in ask(choosing("shelf"), "choices").fault
    assert "no usable answer about the object" in ask(Script("hm", "hm"), "choices").fault
    carried = ask(choosing(*pick, "move it to the shelf", "bring"), "choices").plan
    assert carried.steps[1] == default_plan("put_box").steps[1]


def test_a_model_that_takes_the_first_option_is_not_handed_the_answers(laptop, monkeypatch):
    class First:
        def choose(self, questions):
            return [Scores((1, *[0] * len(q.choices[1:]))) for q in questions]

    monkeypatch.chdir(ROOT)
    asking = laptop.asking(ModelConfig(name="test/any"), "choices")
    _, cases = plans_and_cases(list(TASKS), First(), asking, {})
    right = [not case.differs for case in cases if case.task == "choices" and case.rule]
    assert 0 < np.mean(right) < 0.7
