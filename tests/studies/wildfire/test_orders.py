import json
from itertools import product
from pathlib import Path
from random import Random

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from guiderail.envs.wildfire.island import REGIONS
from guiderail.errors import GuiderailError
from guiderail.studies.wildfire.guidance.orders.cases import Case
from guiderail.studies.wildfire.guidance.orders.log import (
    Order,
    logged,
    read_json_lines,
    read_orders,
)
from guiderail.studies.wildfire.guidance.orders.mediator import Helper, Understood, mediate
from guiderail.studies.wildfire.guidance.orders.task_lines import read_tasks
from guiderail.studies.wildfire.guidance.orders.words import LEXICON
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.guidance.reports import Plane, Scene
from guiderail.study import Scores
from support.project import ROOT

PLACES = [(-400, 400), (0, 0), (0, -400), (400, 0)]
SCENE = Scene(
    {id: Plane(at, id % 2 == 0) for id, at in enumerate(PLACES)}, ((380, 390),), (350, -410)
)
PROMPTS = Prompts({path.stem: path for path in (ROOT / "prompts/wildfire").iterdir()})
REMARKS = Path(__file__).with_name("remarks.txt").read_text("utf-8").splitlines()


class Model:
    """Gives one answer to everything, with the chance that it is told."""

    def __init__(self, answer, chance=0.9):
        self.answer, self.chance, self.asked = answer, chance, []

    def choose(self, questions):
        self.asked += questions
        rest = [(1 - self.chance) / (len(q.choices) - 1) for q in questions]
        return [
            Scores(tuple(self.chance if choice == self.answer else p for choice in q.choices))
            for q, p in zip(questions, rest, strict=True)
        ]

    def write(self, questions, fault):
        self.asked += questions
        return [None if fault(self.answer) else self.answer]


def tasks_in(name):
    lines = Path(__file__).with_name(name).read_text("utf-8").splitlines()
    return {
        order: {
            int(p): 3 * "tcb".index(row) + "lcr".index(column) for p, row, column in tasks.split()
        }
        for order, tasks in (line.rsplit("|") for line in lines if line[0] != "#")
    }


def test_the_grammar():
    wanted = tasks_in("orders.txt")
    assert {order: mediate(order, SCENE, None).tasks for order in wanted} == wanted


def test_held_out_orders_are_mostly_understood_and_never_misread():
    wanted = tasks_in("held_out_orders.txt")
    shown = {order: mediate(order, SCENE, None).tasks for order in wanted}
    assert [order for order in wanted if shown[order] not in ({}, wanted[order])] == []
    assert sum(map(bool, shown.values())) >= 58


@pytest.mark.parametrize("form", [None, "text", "choices"])
def test_no_remark_is_a_command_however_eager_the_model(form):
    answer = "fire" if form == "choices" else "agent 1 go to top left"
    helper = form and Helper(Model(answer), form, PROMPTS)
    assert [remark for remark in REMARKS if mediate(remark, SCENE, helper).exact] == []


@pytest.mark.parametrize(
    ("who", "planes"),
    [
        *((f"{noun}{plane}", [plane]) for plane in range(4) for noun in ("", "Plane ", "AGENT  ")),
        *((who, [1, 2]) for who in ("1 2", "1,2", "Plane 1, 2,", "planes 2 and 1")),
        ("all", [0, 1, 2, 3]),
    ],
)
def test_every_command_does_just_what_it_says(who, planes):
    places = {name: at for at, name in enumerate(REGIONS)} | {"center": 4, "fire": 2, "village": 8}
    places |= {"nw": 0, "north": 1, "ne": 2, "west": 3, "east": 5, "sw": 6, "south": 7, "se": 8}
    for verb, (place, at) in product(("to", "to the", "go to", "go to the"), places.items()):
        found = mediate(f"{who} {verb} {place}", SCENE, None)
        assert (found.exact, found.tasks) == (True, dict.fromkeys(planes, at)), (verb, place)
    for verb in ("stop", "cancel."):
        found = mediate(f"{who} {verb}", SCENE, None)
        assert (found.exact, found.tasks, found.released) == (True, {}, tuple(planes))


def test_a_command_that_can_be_obeyed_only_in_part_is_proposed():
    found = mediate("2 9 to south", SCENE, None)
    assert (found.exact, found.tasks) == (False, {2: 7})


def test_the_tasks_of_a_log_are_read_back_as_they_were_done():
    for fates in product((None, "released", 0, 4, 5), repeat=4):
        tasks = {plane: at for plane, at in enumerate(fates) if isinstance(at, int)}
        released = tuple(plane for plane, at in enumerate(fates) if at == "released")
        line = logged("all to fire", Understood(tasks, "model", released=released), "test", 0, 0)
        again = mediate(line.to_obey, SCENE, None)
        assert (again.tasks, again.released) == (tasks, released)


def test_a_log_stays_a_log_when_it_is_saved_as_a_table(tmp_path):
    lines = [
        Order(step=1, text="that should save the village", by="grammar"),
        Order(step=2, text="x", tasks=("agent 0 go to top left", "agent 1 cancel"), by="model"),
        Order(step=3, text="2 north", by="Ann"),
    ]
    pd.DataFrame(line.model_dump() for line in lines).to_csv(tmp_path / "a.csv")
    obeyed = [order.to_obey for order in read_orders(tmp_path / "a.csv")]
    assert obeyed == ["", "agent 0 go to top left. agent 1 cancel", "2 north"]


@pytest.mark.parametrize(
    ("order", "tasks", "released"),
    [
        ("plane 1 cancel", {}, (1,)),
        ("Plane 1, stop!", {}, (1,)),
        ("cancel plane 2's task, 0 go north", {0: 1}, (2,)),
        ("cancel all orders", {}, (0, 1, 2, 3)),
        ("stop", {}, (0, 1, 2, 3)),
        ("plane 1 stop going north", {}, (1,)),
        ("plane 1 stop the fire", {1: 2}, ()),
        ("don't stop plane 1", {}, ()),
        ("0 left, 1 right. Cancel that for 1.", {0: 3}, ()),
        ('cancel "plane 1 go to the top left"', {}, (1,)),
    ],
)
def test_a_task_can_be_taken_back(order, tasks, released):
    understood = mediate(order, SCENE, None)
    assert (understood.tasks, understood.released) == (tasks, released)


@pytest.mark.parametrize(
    ("order", "reason"),
    [
        ("plane 7 go north", "a plane that is not there. The planes in the air are: 0, 1, 2, 3"),
        ("plane 0, one sector north", "off the map"),
        ("hello", "It sends no plane"),
        ("plane 1 go to the moon", "Unknown words: moon"),
    ],
)
def test_an_order_that_does_nothing_gives_its_reason(order, reason):
    assert reason in mediate(order, SCENE, None).note


def test_an_unusable_answer_is_blamed_on_the_model():
    understood = mediate("Avion 3 en haut", SCENE, Helper(Model("zzz"), "text", PROMPTS))
    assert understood.note.startswith("The model's answer could not be used")


@pytest.mark.reference
def test_wildfire_reference_orders_are_right_with_no_model(reference):
    for path in reference("hivex/orders*.jsonl"):
        cases = read_json_lines(path, Case)
        wrong = [
            case.kind
            for case in cases
            if mediate(case.order, case.scene, None).tasks
            != {t.agent: t.region for t in case.tasks}
        ]
        assert len(wrong) <= 0.15 * len(cases)


def test_task_lines_are_read_strictly_and_the_last_for_a_plane_wins():
    text = """1. **Agent 0**: go to TOP-LEFT!
    Agent?team=0_1 go to centre centre

    agent 0 go to bottom right
    agent 7 go to top left
    agent 2 go to left top
    agent 2 go to top left and wait"""
    assert read_tasks(text, range(3)) == ({0: 8, 1: 4}, 3)


WORDS = [*LEXICON, *"0123459,.?", "9" * 30, "\u00b2", "\u0663", "zorp", "join", "nearest", "plane"]


@given(st.text(), st.integers(0, 2**32), st.booleans())
def test_any_text_gives_tasks_only_for_planes_that_are_there(anything, seed, bare):
    random = Random(seed)
    texts = [anything, *(" ".join(random.choices(WORDS, k=n)) for n in (1, 2, 3, 5, 8, 12, 20, 40))]
    scene = SCENE._replace(planes={}, fires=()) if bare else SCENE
    for text in texts:
        understood = mediate(text, scene, Helper(Model("fire"), "choices", PROMPTS))
        assert understood.tasks.keys() <= scene.planes.keys()
        assert set(understood.tasks.values()) <= set(range(9))


@pytest.mark.parametrize(
    "word", ["all ", "1 ", "1,", "plane ", "n ", "c of ", "nearest ", "full ", "1 sector "]
)
def test_a_word_repeated_to_the_limit_is_read_and_one_past_it_refused(word):
    text = word * (500 // len(word))
    assert mediate(text, SCENE, None).by == "grammar"
    model = Model("fire")
    assert mediate(text * 10_000, SCENE, Helper(model, "text", PROMPTS))[:2] == ({}, "refused")
    assert not model.asked


@pytest.mark.parametrize(
    ("order", "answer", "chance", "tasks", "by"),
    [
        ("Agent 1, go to the fire", "village", 0.9, {1: 2}, "grammar"),
        ("Agent 1, go and shield the farmsteads", "village", 0.9, {1: 8}, "model"),
        ("Agent 1, go and shield the farmsteads", "village", 0.8, {}, "model"),
        ("Agent 1, go and have lunch", "other", 0.9, {}, "model"),
        ("Agent 1, lovely morning", "fire", 0.9, {}, "grammar"),
    ],
)
def test_a_small_model_settles_only_what_the_grammar_cannot(order, answer, chance, tasks, by):
    assert mediate(order, SCENE, Helper(Model(answer, chance), "choices", PROMPTS))[:2] == (
        tasks,
        by,
    )


def test_a_large_model_gets_the_whole_order_as_quoted_text():
    model = Model("agent 3 go to top left\nagent 8 go to top left")
    understood = mediate('Avion 3 "{{ 7*7 }}"\nen haut', SCENE, Helper(model, "text", PROMPTS))
    assert understood[:3] == ({3: 0}, "model", 1)
    assert r'"Avion 3 \"{{ 7*7 }}\"\nen haut"' in model.asked[0].text
    assert "agent 1, in center center (0, 0), tank empty" in model.asked[0].text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.jsonl",
            '\ufeff{"Step": 5, "TEXT": "1, north", "episode": "2"}\r\n\r\n'
            '{"step": 9, "text": "stay"}',
        ),
        ("a.csv", ',step,text,episode,note\n0,5,"1, north",2,7\n1,9,stay\n'),
        ("a.CSV", "My orders\n\nEpisode;Step;Text\n2;5;1, north\n;;\n;9;stay\n"),
    ],
)
def test_a_log_may_be_json_lines_or_a_table(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8", newline="")
    assert read_orders(tmp_path / name) == [
        Order(episode=2, step=5, text="1, north"),
        Order(step=9, text="stay"),
    ]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.jsonl", '{"step": 1, "text": "x"}\n{"step": 1', "line 2: should be one JSON object"),
        ("a.jsonl", "[" * 100_000, "line 1: should be one JSON object"),
        (
            "a.jsonl",
            '{"step": 1, "text": "x", "epsiode": 1}',
            "epsiode: unknown key; did you mean 'episode'",
        ),
        ("a.jsonl", '{"step": 1, "text": "x", "format": 2}', "line 1: format"),
        ("a.jsonl", "\n", "holds no orders"),
        ("a.csv", "episode,step,text\n,1,x\nall,2,x", "line 3: 'episode' is 'all'"),
        ("a.csv", 'step,text\n1,"north\n2,south', "line 2: a quote .* is not closed"),
        ("a.csv", 'text,step\n"north,1\nsouth",2', "line 2: a quote opens here and closes on"),
        ("a.csv", "episodes,step,text\n1,1,x", "column 'episodes' .* did you mean 'episode'"),
        ("a.csv", "step,text,Phases\n1,x,test", "column 'phases' .* did you mean 'phase'"),
        ("a.csv", "ep,step,text\n1,1,x", "column 'ep' .* call it 'episode'"),
        ("a.csv", "mode,step,text\nTest,1,x", "column 'mode' .* call it 'phase'"),
        ("a.csv", "plane,step,text\n1,1,north", "column 'plane' .* name the planes in 'text'"),
        ("a.csv", "step,text,\n1,plane 1, north", "if it continues 'text', quote each"),
        ("a.csv", "text,episode,step\nx,1,1\nx,2", "line 3: has 2 cells where the header has 3"),
        ("a.csv", "step,text\n3000,x", "line 2: step: Input should be less than 3000"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_log_names_its_fault(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(GuiderailError, match=message):
        read_orders(tmp_path / name)


def test_an_order_may_span_lines_and_a_column_that_is_ignored_is_named(tmp_path, caplog):
    (tmp_path / "a.csv").write_text('step,text,operator\n1,"0, north\nplane 1, south",Ann')
    assert read_orders(tmp_path / "a.csv") == [Order(step=1, text="0, north\nplane 1, south")]
    assert "the column 'operator' is ignored" in caplog.text


def test_an_episode_is_a_number_as_a_spreadsheet_writes_it_or_is_empty(tmp_path):
    (tmp_path / "a.csv").write_text("Episode;Step;Text\n;1;x\n2,00;3,00;x\n1E+01;4;x")
    orders = read_orders(tmp_path / "a.csv")
    assert [(order.episode, order.step) for order in orders] == [(None, 1), (2, 3), (10, 4)]


@pytest.mark.slow
def test_the_command_says_who_resolved_each_order_and_scores_them(here, small_model):
    state = {"agents": [{"id": 0, "region": "Top-Left"}, {"id": 1, "position": [9, 9]}]}
    cases = [
        {
            "id": 1,
            "kind": "relative",
            "order": "1, join 0",
            "tasks": [{"agent": 1, "region": "top left"}],
        },
        {"id": "b", "kind": "relative", "order": "1, join 0", "tasks": []},
        {"id": "c", "order": "Agent 1, go and shield the farmsteads"},
    ]
    here.write("orders.jsonl", "\n".join(json.dumps(case | {"state": state}) for case in cases))
    from guiderail.cli.project import Project
    from guiderail.studies.wildfire.commands.app import app

    done = CliRunner().invoke(
        app, ["orders", "orders.jsonl"], obj=Project(), catch_exceptions=False
    )
    lines = done.output.splitlines()
    first, _, last = (json.loads(line) for line in lines if line.startswith("{"))
    assert first == {"id": 1, "tasks": [], "proposed": cases[0]["tasks"], "by": "grammar"}
    assert last["by"] == "model"
    assert lines[-3:] == [
        f"{group}: 1 of 2 (50%)" for group in ("accuracy", "  by grammar", "  kind relative")
    ]
