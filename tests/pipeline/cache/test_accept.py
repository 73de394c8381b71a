import json
import shutil
import sys
from contextlib import chdir
from unittest import mock

import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline import layout
from guiderail.pipeline.cache.receipts import set_aside, survey
from guiderail.rl import Policy
from support import picks
from support.picks import EVALUATE, SAMPLE, TRAIN
from support.project import Project
from support.providers import Say

HELPED = "return importlib.import_module('helper').PRIZE + len(Path('myenv/map.txt').read_text())"


@pytest.fixture(scope="module")
def done_once(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("done") / "project")
    picks.write(project, HELPED, data="prize.txt")
    for name, text in {"helper.py": "PRIZE = 1", "prize.txt": "", "myenv/map.txt": ""}.items():
        project.write(name, text)
    with chdir(project.root), mock.patch.multiple(sys, path=[*sys.path], dont_write_bytecode=True):
        project.run_here()
    return project


@pytest.fixture
def done(done_once, mine):
    shutil.copytree(done_once.root, mine.root, ignore=lambda *_: ["slurm"], dirs_exist_ok=True)
    shutil.rmtree(mine / ".dvc")  # test_schedulers.py has what DVC makes of it
    return mine


def files(project):
    return {p: p.read_bytes() for part in ("results", "store/runs") for p in _under(project, part)}


def _under(project, part):
    return (path for path in (project / part).rglob("*") if path.is_file())


def test_it_keeps_runs_lists_them_and_says_so_in_provenance_and_the_report(done):
    report, tables = done / "results/mine/report.html", done.tables("mine")
    assert "no change of code or packages to accept" in done.command("accept")
    assert "accepted" not in report.read_text()
    done.append("myenv/pick.py", "\nUNUSED = 1\n")
    assert "`guiderail accept` keeps the runs" in done.command("check")
    before = files(done)
    assert "would keep 5 stages, with 6 runs" in done.command("accept", "--dry-run")
    assert files(done) == before

    said = done.command("accept")
    assert f"{TRAIN}         seeds 0, 1; code changed: myenv/pick.py\n" in said
    assert done.stale() == {}
    assert done.tables("mine") == tables
    provenance = json.loads((done / f"results/mine/{TRAIN}/provenance.json").read_text())
    for made in (provenance, *provenance["runs"].values()):
        assert [note["changes"] for note in made["accepted"]] == ["code changed: myenv/pick.py"]
    assert "accepted as harmless" in report.read_text()

    # More seeds train only the new one, and the report still says where the others came from.
    picks.configure(done, seeds=3, data="prize.txt")
    done.run_here()
    assert picks.from_store(done) == [True, True, False]
    assert "accepted as harmless" in report.read_text()
    done.run_here(forced_by="a call")
    assert "accepted" not in report.read_text()


def test_it_takes_helpers_and_packages_and_watches_what_the_new_code_loads(done):
    done.write("helper.py", "PRIZE = __import__('deeper').PRIZE")
    done.write("deeper.py", "PRIZE = 1")
    done.write("site/jaxlib-99.dist-info/METADATA", "Name: jaxlib\nVersion: 99\n")
    assert "packages changed: jaxlib" in done.command("accept")
    assert not done.stale().keys() & {SAMPLE, TRAIN, EVALUATE}
    done.write("deeper.py", "PRIZE = 2")
    assert done.stale()[TRAIN] == "code changed: deeper.py"


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda p: picks.configure(p, steps=48, data="prize.txt"), "settings changed: steps"),
        (lambda p: p.write("prize.txt", "more"), "data changed: prize.txt"),
        (lambda p: p.write("myenv/map.txt", "#"), "files changed: ./myenv/map.txt"),
    ],
)
def test_it_never_accepts_settings_or_data(done, change, why):
    done.append("myenv/pick.py", "\nUNUSED = 1\n")
    change(done)
    refused = done.command("accept").partition("not accepted")[2]
    assert [line.split(None, 1) for line in refused.splitlines() if TRAIN in line] == [[TRAIN, why]]
    assert {TRAIN, EVALUATE} <= done.stale().keys()
    done.run_here(SAMPLE, TRAIN)
    assert picks.from_store(done) == [False, False]


def test_it_never_accepts_a_prompt_or_a_model(mine, server):
    def configure(name):
        model = {"name": name, "api_base": server.address()}
        picks.configure(mine, model=model, arms={"unguided": None, "scrambled": None})

    asked = "gymnasium/guidance/model"
    server.answer = lambda _: Say("take")
    configure("openai/first")
    mine.run_here(SAMPLE, "gymnasium/dataset/descriptions", asked)
    configure("openai/second")
    assert "model changed: id" in mine.command("accept")
    configure("openai/first")
    mine.replace("prompts/gymnasium/action.txt", "{{ description }}", "{{ description }} Think.")
    assert "files changed: prompts/gymnasium/action.txt" in mine.command("accept")
    assert asked in mine.stale()


def test_runs_are_kept_with_no_store_when_seeds_were_added_too(done):
    shutil.rmtree(done / "store")
    done.append("myenv/pick.py", "\nUNUSED = 1\n")
    picks.configure(done, seeds=3, data="prize.txt")
    assert "seeds 0, 1, for when it runs again" in done.command("accept")
    done.run_here(TRAIN, EVALUATE)
    assert picks.from_store(done) == picks.from_store(done, EVALUATE) == [True, True, False]


def test_the_finished_seeds_of_an_interrupted_stage_are_kept(mine):
    mine.run_here(SAMPLE)
    save, saved = Policy.save, []

    def save_one(*arguments):
        if saved:
            raise KeyboardInterrupt
        saved.append(save(*arguments))

    with mock.patch.object(Policy, "save", save_one), pytest.raises(KeyboardInterrupt):
        mine.run_here(TRAIN)
    mine.append("myenv/pick.py", "\nUNUSED = 1\n")
    shutil.rmtree(mine / ".dvc")
    assert "kept 2 stages, with 1 run" in mine.command("accept")
    mine.run_here(TRAIN)
    assert picks.from_store(mine) == [True, False]


def test_it_still_works_once_snakemake_has_begun_to_train_again(done):
    done.append("myenv/pick.py", "\nUNUSED = 1\n")
    plan = done.plan()
    with set_aside(plan, survey(plan)), layout.sole_run("mine"):
        done.run_here(SAMPLE)
        plan.receipt(plan.nodes[TRAIN]).unlink()
        with pytest.raises(GuiderailError, match="another Snakemake is running"):
            done.command("accept")
    done.command("accept")
    assert done.stale() == {}
