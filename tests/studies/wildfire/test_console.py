"""The console as a person uses it, in Chromium, and the replay of its log as an arm."""

import json
import re
import shlex
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from itertools import combinations
from math import dist
from types import SimpleNamespace

import pandas as pd
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from guiderail.cli.project import Project as Workspace
from guiderail.envs.wildfire.picture import label_places
from guiderail.errors import GuiderailError
from guiderail.studies.wildfire.commands.app import app
from guiderail.studies.wildfire.commands.console import order_queue, reader
from guiderail.studies.wildfire.commands.console.order_queue import OrderQueue
from guiderail.studies.wildfire.commands.console.server import serving
from guiderail.studies.wildfire.commands.console.setup import new_log
from guiderail.studies.wildfire.guidance.orders.log import read_orders
from guiderail.studies.wildfire.guidance.orders.mediator import Helper
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.guidance.reports import Plane, Scene
from support import unity_stand_in
from support.browser import chromium_page
from support.project import ROOT, wait_for

expect.set_options(timeout=180_000)

SCRIPT = "<img src=x onerror=\"document.title='taken'\">"
WEIGHTS = "results/mine/wildfire/train/human/seed_0/weights.safetensors"


@contextmanager
def console(project, page, *options):
    printed = []
    process = project.start("guiderail", "wildfire", "console", *options)
    try:
        opening = process.stdout.readline()
        assert opening.startswith("Open http://127.0.0.1:"), opening + process.stdout.read()
        page.goto(opening.split()[1])
        expect(page.locator("#status")).to_have_text("Episode 0, step 0, paused.")
        yield printed
        page.get_by_label("Speed").select_option("0")
        page.get_by_role("button", name="Fly").click()
        expect(page.locator("#status")).to_contain_text("Ended. The result is in")
        assert process.wait(60) == 0
        printed.append(process.stdout.read())
    finally:
        process.kill()
        process.communicate()


def order(page, text, reading):
    page.get_by_role("textbox").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator("#orders strong").first).to_have_text(text)
    expect(page.locator("#orders span").first).to_have_text(reading)


@pytest.mark.optimised  # as the console is, whose bytes the replay must give
@pytest.mark.slow
def test_orders_typed_in_training_and_in_a_test_replay_to_the_same_results(here):
    keys = "seeds: 1, steps: 3600, train_maps: 4, mediator: grammar"
    here.experiment(f"{{extends: smoke, studies: {{wildfire: {{{keys}}}}}}}")
    with chromium_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        with console(here, page, "--train", "--log", "train.jsonl"):
            order(
                page,
                "Plane 1 to the north-west",
                "Read by the grammar: Plane 1, go to the top left.",
            )
            expect(page.locator("#planes tr").nth(1)).to_contain_text("autopilot, to the top left")
            order(page, SCRIPT, re.compile("It names no region"))
            before = page.locator("#map").get_attribute("src")
            page.get_by_role("button", name="Fly").click()
            expect(page.locator("#status")).to_have_text(re.compile(r"step [1-9]\d+\."))
            page.get_by_role("button", name="Pause").click()
            expect(page.locator("#status")).to_contain_text("paused")
            order(
                page,
                "Everyone cover the village, but not 1 or 2",
                "Read by the grammar: Plane 0, go to the bottom right.",
            )
            page.get_by_role("button", name="Cancel").first.click()
            expect(page.locator("#orders strong").first).to_have_text("Plane 0, cancel.")
            expect(page.locator("#planes tr").first).to_contain_text("policy")
            order(
                page,
                "maybe 2 to the middle",
                re.compile("Did you mean: Plane 2, go to the center.$"),
            )
            expect(page.locator("#planes tr").nth(2)).to_contain_text("policy")
            page.get_by_role("button", name="Yes, do that").click()
            expect(page.locator("#planes tr").nth(2)).to_contain_text("autopilot, to the center")
            page.get_by_role("button", name="End", exact=True).click()  # which asks, and is told no
            assert page.locator("#map").get_attribute("src") != before
            assert page.evaluate("document.querySelector('#map').naturalWidth") == 640
            page.set_viewport_size({"width": 360, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert (page.title(), page.locator("#orders img").count()) == (
                "guiderail: wildfire console",
                0,
            )
        with console(here, page, "--policy", "train.safetensors", "--log", "test.jsonl") as printed:
            order(
                page,
                "2 and 9 south",
                "Read by the grammar: Plane 2, go to the bottom center. "
                "It names a plane that is not there. The planes in the air are: 0, 1, 2.",
            )
        assert not faults

    command = shlex.split(printed[0].partition("To replay the orders, run: ")[2])
    assert here.run(*command) == (here / "test.csv").read_text()

    logged = read_orders(here / "train.jsonl")
    assert [(o.phase, o.episode, o.step > 0) for o in logged] == [("train", 0, False)] * 2 + [
        ("train", 0, True)
    ] * 4
    here.write("both.jsonl", (here / "train.jsonl").read_text() + (here / "test.jsonl").read_text())
    here.replace(
        "config/experiments/mine.yaml",
        keys,
        keys + ", arms: {human: {guide: human, file: both.jsonl}}",
    )
    stages = ("dataset/level1.train", "dataset/level1.test", "train/human", "evaluate/human")
    here.run_here(*(f"wildfire/{stage}" for stage in stages))
    assert (here / WEIGHTS).read_bytes() == (here / "train.safetensors").read_bytes()
    watched = pd.read_csv(here / "test.csv")
    replayed = pd.read_csv(here / "results/mine/wildfire/evaluate/human/episodes.csv")
    heard = here / "results/mine/wildfire/evaluate/human/seed_0/orders.jsonl"
    assert read_orders(heard) == read_orders(here / "test.jsonl")
    assert watched["tasks_issued"].tolist() == [1, 0, 0, 0]
    assert watched.to_dict("list") == replayed.query("condition == 'help_on'")[
        watched.columns
    ].to_dict("list")


@pytest.mark.slow
def test_a_paused_console_on_unity_hears_its_text_box_and_ends_on_sigterm(project, tmp_path):
    build = unity_stand_in.install(tmp_path / "build")
    keys = {"backends": "unity", "unity": {"build": str(build)}, "mediator": "grammar"}
    project.experiment(json.dumps({"extends": "smoke", "studies": {"wildfire": keys}}))
    process = project.start("guiderail", "wildfire", "console", "--train", "--log", "log.jsonl")
    try:
        wishes = process.stdout.readline().split()[1].replace("/?", "/wish?")
        urllib.request.urlopen(wishes, b'{"paused": false}').close()
        wait_for((project / "log.jsonl").read_text)
        urllib.request.urlopen(wishes, b'{"paused": true}').close()
        process.terminate()
        assert "To replay the orders" in process.communicate(timeout=60)[0]
    finally:
        process.kill()
    (heard,) = read_orders(project / "log.jsonl")
    assert (heard.step, heard.tasks) == (3, ("agent 1 go to top left",))


def test_a_log_that_exists_is_not_written_over(planning, tmp_path):
    (log := tmp_path / "train.jsonl").touch()
    flags = ["console", "--experiment", "smoke", "--log", str(log)]
    with pytest.raises(GuiderailError, match=r"train\.jsonl exists already"):
        CliRunner().invoke(app, flags, obj=Workspace(), catch_exceptions=False)


def test_the_server_refuses_strangers_and_floods(tmp_path):
    queue = OrderQueue("test", tmp_path / "log.jsonl", None, "")
    with serving(queue, 0) as address:
        base, _, token = address.partition("?token=")

        def status(path, body=None, **headers):
            request = urllib.request.Request(base + path, body, {"X-Token": token} | headers)
            try:
                with urllib.request.urlopen(request) as response:
                    return response.status
            except urllib.error.HTTPError as error:
                return error.code

        wish = b'{"order": "all north"}'
        for path, body in (("", None), ("state", None), ("wish", wish)):
            assert (
                status(path, body, **{"X-Token": "\xe9"})
                == status(path, body, **{"X-Token": ""})
                == 403
            )
        assert status("state", Host="elsewhere.example") == 400
        assert status("wish", b" " * 20_000) == 413
        for body in (b"[" * 5000, b'{"speed": -1}', b'{"order": "%s"}' % (b"x" * 501), b"\xff"):
            assert status("wish", body) == 400
        assert not queue.waiting
        assert [status("wish", wish) for _ in range(21)] == [200] * 20 + [400]


def test_two_consoles_cannot_take_one_log_and_an_empty_one_is_not_left(tmp_path):
    path = tmp_path / "log.jsonl"
    with new_log(path), pytest.raises(GuiderailError, match="exists already"), new_log(path):
        pass
    assert not path.exists()


@pytest.mark.parametrize("place", [(0, 0), (320, 320), (640, 5)])
def test_the_labels_of_planes_in_one_place_stay_apart_and_on_the_map(place):
    labels = label_places([place] * 4, 20, 640)
    assert min(dist(*pair) for pair in combinations(labels, 2)) >= 26
    assert all(10 <= axis <= 630 for label in labels for axis in label)


@pytest.fixture
def hanging(tmp_path, monkeypatch):
    """A queue whose model never answers, and a function that has it read its next order."""
    freed, scene = threading.Event(), Scene({0: Plane((0, 0), True)}, (), (0, 0))
    model = SimpleNamespace(write=lambda *_: freed.wait() and [None])
    prompts = Prompts({"mediator": ROOT / "prompts/wildfire/mediator.txt"})
    queue = OrderQueue("test", tmp_path / "log.jsonl", Helper(model, "text", prompts), "")
    monkeypatch.setattr(order_queue, "scene_of", lambda *_: scene)
    view = SimpleNamespace(episode=[0], clock=[7])
    yield queue, lambda: queue._obey(queue.waiting[0], view, 0)
    freed.set()


def test_orders_go_on_while_a_model_hangs_and_all_are_logged(hanging, monkeypatch):
    queue, read_next = hanging
    monkeypatch.setattr(reader, "PATIENCE", 0.1)
    for text in ("0, skedaddle north", "0 go south", "0, scram west"):
        queue.hear(text)
        read_next()
    timed_out, plain, refused = queue.heard
    assert timed_out.reading.startswith("It failed: the model gave no answer in 0.1 seconds.")
    assert (plain.planes, refused.proposal) == ({0}, "Plane 0, go to the center left.")
    queue.hear("Yes")
    read_next()
    assert queue.guide(None, None)[0].tasks == {0: 3}
    assert [o.by for o in read_orders(queue.log)] == ["nobody", "grammar", "nobody", "grammar"]


@pytest.mark.parametrize("ending", [False, True])
def test_an_order_at_a_hanging_model_can_be_cancelled_or_the_flight_ended(hanging, ending):
    queue, read_next = hanging
    queue.hear("0, skedaddle north")
    queue.hear("0 go south")
    threading.Timer(0.1, queue.stopping.set if ending else lambda: queue.cancel(1)).start()
    read_next()
    queue.close("Ended.")
    assert not queue.guide(None, None)
    logged = [(order.text, order.by) for order in read_orders(queue.log)]
    assert logged == [("0, skedaddle north", "nobody"), ("0 go south", "nobody")]


@pytest.mark.slow
def test_the_page_outlives_a_lost_connection_and_refuses_a_long_order_whole(tmp_path):
    queue = OrderQueue("test", tmp_path / "log.jsonl", None, "")
    with serving(queue, 0) as address, chromium_page() as page:
        page.goto(address)
        page.route("**/state", lambda route: route.abort())
        expect(page.locator("#status")).to_contain_text("Still trying")
        page.get_by_label("Speed").focus()
        queue.speed = 300
        page.unroute("**/state")
        expect(page.get_by_label("Speed")).to_have_value("300")
        page.get_by_role("textbox").press_sequentially("0 north " * 63 + "Actually, cancel that")
        page.keyboard.press("Enter")
        expect(page.locator("#fault")).to_contain_text("500 letters, and this has 525")
        assert not queue.heard
        assert not re.search("agent|center center", page.content())
