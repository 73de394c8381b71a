"""The console as a person uses it, in Chromium, and the replay of its log as an arm."""

import json
import re
import shlex
import signal
import threading
import urllib.error
import urllib.request
from contextlib import contextmanager
from itertools import combinations
from math import dist
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from guiderail.cli.project import Project as Workspace
from guiderail.envs.wildfire.picture import label_places
from guiderail.errors import GuiderailError
from guiderail.studies.wildfire.commands.app import app
from guiderail.studies.wildfire.commands.console.order_queue import FULL_SPEED, OrderQueue
from guiderail.studies.wildfire.commands.console.server import serving
from guiderail.studies.wildfire.commands.console.setup import new_log
from guiderail.studies.wildfire.guidance.autopilot import Queues, assign
from guiderail.studies.wildfire.guidance.orders.log import read_orders
from guiderail.studies.wildfire.guidance.orders.mediator import Helper
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.guidance.reports import Advice
from guiderail.studies.wildfire.learning.backend import View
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


def order(page, text, story):
    page.get_by_role("textbox").fill(text)
    page.keyboard.press("Enter")
    expect(page.locator("#orders strong").first).to_have_text(text)
    expect(page.locator("#orders li").first).to_contain_text(story)


def flown_by(page, plane):
    return expect(page.locator("#planes tr").nth(plane).locator("td").last)


@pytest.mark.optimised  # as the console is, whose bytes the replay must give
@pytest.mark.slow
def test_orders_typed_in_training_and_in_a_test_replay_to_the_same_results(here):
    keys = "seeds: 1, steps: 3600, train_maps: 4, mediator: grammar"
    here.experiment(f"{{extends: smoke, studies: {{wildfire: {{{keys}}}}}}}")
    with chromium_page() as page:
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        with console(here, page, "--train", "--log", "train.jsonl"):
            page.get_by_role("button", name="Plane 1").click()
            page.get_by_role("button", name="top left").click(position={"x": 3, "y": 3})
            flown_by(page, 1).to_have_text("autopilot, to the top left")
            order(page, SCRIPT, "It sends no plane")
            before = page.locator("#map").get_attribute("src")
            page.get_by_role("button", name="Fly").click()
            expect(page.locator("#status")).to_have_text(re.compile(r"step [1-9]\d+\."))
            page.get_by_role("button", name="Pause").click()
            expect(page.locator("#status")).to_contain_text("paused")
            order(page, "0 to village", "Given in episode 0")
            flown_by(page, 0).to_have_text("autopilot, to the bottom right")
            page.get_by_role("button", name="Cancel").first.click()
            expect(page.locator("#order2")).to_contain_text("Plane 0 was released at step")
            flown_by(page, 0).to_have_text("policy")
            order(page, "that should save the village", "proposes: Plane 0, go to the bottom right")
            page.keyboard.press("Escape")
            expect(page.locator("#orders li").first).to_contain_text("nothing moved")
            order(page, "maybe 2 to the middle", "proposes: Plane 2, go to the center.")
            flown_by(page, 2).to_have_text("policy")
            page.keyboard.press("Enter")
            flown_by(page, 2).to_have_text("autopilot, to the center")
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
            order(page, "2 and 9 to south", "The planes in the air are: 0, 1, 2.")
            page.get_by_role("button", name="Confirm").click()
            flown_by(page, 2).to_have_text("autopilot, to the bottom center")
        expect(page.locator("#order0")).to_contain_text("Plane 2 arrived at step")
        assert not faults

    command = shlex.split(printed[0].partition("To replay the orders, run: ")[2])
    assert here.run(*command) == (here / "test.csv").read_text()

    logged = read_orders(here / "train.jsonl")
    assert [(order.text, order.step > 0) for order in logged] == [
        ("Plane 1, go to the top left.", False),
        ("0 to village", True),
        ("Plane 0, cancel.", True),
        ("maybe 2 to the middle", True),
    ]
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


def test_the_server_refuses_strangers_and_floods(desk):
    queue = desk.queue
    with serving(queue, 0) as address:
        base, _, token = address.partition("?token=")

        def status(path, body=None, **headers):
            request = urllib.request.Request(base + path, body, {"X-Token": token} | headers)
            try:
                with urllib.request.urlopen(request) as response:
                    return response.status
            except urllib.error.HTTPError as error:
                return error.code

        wish = b'{"order": "all to north"}'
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
        assert not desk.step()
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


class Desk:
    """A queue over a flight that the test moves, whose model answers only when it is let."""

    def __init__(self, log):
        self.answer = threading.Event()
        model = SimpleNamespace(write=lambda *_: self.answer.wait() and ["agent 0 go to top right"])
        prompts = Prompts({"mediator": ROOT / "prompts/wildfire/mediator.txt"})
        self.queue = OrderQueue("test", log, Helper(model, "text", prompts), "")
        self.queue.paused, self.queue.speed = False, FULL_SPEED
        finished, numbers = np.zeros((1, 3), bool), np.zeros((2, 1), int)
        self.view = View(
            np.zeros((1, 3, 8)), finished, np.zeros(1, bool), *numbers, np.zeros((1, 2))
        )
        self.queues = Queues.empty(1, 3)
        self.step()

    def step(self, *texts):
        """The tasks that are given at this step."""
        self.refusals = [self.queue.hear(text) for text in texts]
        self.queue.watch(self.view, self.queues)
        advice = self.queue.guide(self.view, None).get(0, Advice({}))
        assign(self.queues, self.view.vector, 0, advice.tasks, advice.released)
        return advice.tasks | dict.fromkeys(advice.released)

    def story(self, id):
        return " ".join(self.queue.heard[id].story)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    yield (made := Desk(tmp_path / "log.jsonl"))
    made.answer.set()


def test_free_text_waits_for_a_yes_which_need_not_be_the_next_message(desk):
    assert desk.step("send the second plane north", "2 to west", "7 to east") == {2: 3}
    assert desk.step("Yes") == {1: 1}
    assert not desk.step("yes")
    assert desk.refusals == ["There is no proposal to confirm."]
    logged = [order.text for order in read_orders(desk.queue.log)]
    assert logged == ["2 to west", "send the second plane north"]


def test_a_proposal_ends_with_its_episode_or_at_the_next_one(desk):
    assert desk.step("1 north", "2 north", "y") == {2: 1}
    assert "Replaced by a later proposal" in desk.story(0)
    desk.step("0 north")
    desk.view.episode[0] = 1
    assert not desk.step() | desk.step("y")
    assert desk.story(1).endswith("Dropped: the episode ended.")


@pytest.mark.parametrize("refused", ["7 to north", "x" * 501, "1 to fire"])
def test_cancel_that_takes_back_the_last_message_and_never_an_older_one(desk, refused):
    assert desk.step("0 to north") == {0: 1}
    assert not desk.step(refused, "cancel that")
    assert desk.step("1 to north") | desk.step("cancel that") == {1: None}


def test_the_history_says_how_each_task_ended(desk):
    desk.step("all to north")
    desk.step("0 to south")
    desk.queues.leg[0] = 0
    desk.queues.busy[0, 1] = 0
    desk.view.finished[0, 2] = True
    desk.step()
    ends = "0 got another order", "1 ran out of time", "2 stopped flying"
    assert desk.story(0).endswith(" ".join(f"Plane {end} at step 0." for end in ends))
    assert desk.story(1).endswith("Plane 0 arrived at step 0.")


@pytest.mark.parametrize("cancelled", [False, True])
def test_commands_go_on_while_a_model_reads_and_its_reading_is_only_proposed(desk, cancelled):
    assert desk.step("0, skedaddle north", "1 to south") == {1: 7}
    if cancelled:
        desk.queue.cancel(0)
    desk.answer.set()
    wait_for(lambda: not desk.queue._model_turn.locked() and desk.story(0))
    assert not desk.step()
    assert desk.step("y") == ({} if cancelled else {0: 2})


@pytest.mark.slow
def test_the_page_outlives_a_lost_connection_and_refuses_a_long_order_whole(desk):
    queue = desk.queue
    for _ in range(120):
        desk.step("0 to north")
    with serving(queue, 0) as address, chromium_page() as page:
        page.goto(address)
        expect(page.locator("#orders li")).to_have_count(120)
        page.route("**/state?*", lambda route: route.abort())
        expect(page.locator("#status")).to_contain_text("Still trying")
        page.get_by_label("Speed").focus()
        queue.speed = 300
        page.unroute("**/state?*")
        expect(page.get_by_label("Speed")).to_have_value("300")
        page.get_by_role("textbox").press_sequentially("0 north " * 63 + "Actually, cancel that")
        page.keyboard.press("Enter")
        expect(page.locator("#fault")).to_contain_text("500 letters, and this has 525")
        assert not desk.step("y")
        assert not re.search("agent|center center", page.content())
