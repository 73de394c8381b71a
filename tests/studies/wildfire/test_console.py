"""The console as a person uses it, in Chromium, and the replay of its log as an arm."""

import json
import re
import urllib.error
import urllib.request
from contextlib import contextmanager

import pandas as pd
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from guiderail.cli.project import Project as Workspace
from guiderail.errors import GuiderailError
from guiderail.studies.wildfire.commands.app import app
from guiderail.studies.wildfire.commands.console.order_queue import OrderQueue
from guiderail.studies.wildfire.commands.console.server import serving
from guiderail.studies.wildfire.guidance.orders.log import read_orders
from support import unity_stand_in
from support.browser import chromium_page
from support.project import wait_for

expect.set_options(timeout=180_000)

SCRIPT = "<img src=x onerror=\"document.title='taken'\">"
WEIGHTS = "results/mine/wildfire/train/human/seed_0/weights.safetensors"


@contextmanager
def console(project, page, *options):
    process = project.start("guiderail", "wildfire", "console", *options)
    try:
        opening = process.stdout.readline()
        assert opening.startswith("Open http://127.0.0.1:"), opening + process.stdout.read()
        page.goto(opening.split()[1])
        expect(page.locator("#status")).to_have_text("Episode 0, step 0, paused.")
        yield
        page.get_by_label("Speed").select_option("0")
        page.get_by_role("button", name="Fly").click()
        expect(page.locator("#status")).to_contain_text("Ended. The result is in")
        assert process.wait(60) == 0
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
            order(page, "Plane 1 to the north-west", "By the grammar: agent 1 go to top left.")
            expect(page.locator("#planes tr").nth(1)).to_contain_text("autopilot, to top left")
            order(page, SCRIPT, "By the grammar: no task.")
            before = page.locator("#map").get_attribute("src")
            page.get_by_role("button", name="Fly").click()
            expect(page.locator("#status")).to_have_text(re.compile(r"step [1-9]\d+\."))
            page.get_by_role("button", name="Pause").click()
            expect(page.locator("#status")).to_contain_text("paused")
            order(
                page,
                "Everyone cover the village, but not 1 or 2",
                "By the grammar: agent 0 go to bottom right.",
            )
            assert page.locator("#map").get_attribute("src") != before
            assert page.evaluate("document.querySelector('#map').naturalWidth") == 640
            page.set_viewport_size({"width": 360, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
            assert (page.title(), page.locator("#orders img").count()) == (
                "guiderail: wildfire console",
                0,
            )
        with console(here, page, "--policy", "train.safetensors", "--log", "test.jsonl"):
            order(
                page,
                "2 and 9 south",
                "By the grammar: agent 2 go to bottom center. "
                "It named a plane or a place that is not there.",
            )
        assert not faults

    logged = read_orders(here / "train.jsonl")
    assert [(o.phase, o.episode, o.step > 0) for o in logged] == [("train", 0, False)] * 2 + [
        ("train", 0, True)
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
        wait_for((project / "log.jsonl").exists)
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
        assert queue.waiting.empty()
        assert [status("wish", wish) for _ in range(21)] == [200] * 20 + [400]
