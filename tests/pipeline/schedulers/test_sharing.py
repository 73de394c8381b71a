"""A project's results reach a co-author, and DVC's copies of a project share its store."""

import html
import json
import re

import pytest

from support import picks
from support.project import ROOT, Project
from support.providers import Say

pytestmark = pytest.mark.slow

WHO = {
    f"GIT_{role}_{key}": "t@example.org"
    for role in ("AUTHOR", "COMMITTER")
    for key in ("NAME", "EMAIL")
}
FIGURE = "results/mine/figures/gymnasium/results.png"


@pytest.fixture
def author(tmp_path, server):
    server.answer = lambda _: Say("take")
    Project(tmp_path).run("guiderail", "init", "--blank", "author")
    project = Project(tmp_path / "author")
    project.env = WHO
    model = {"name": "openai/x", "api_base": server.address(), "price": {"input": 1, "output": 1}}
    project.write("prize.txt", "100")
    picks.write(project, "return int(Path('prize.txt').read_text())")
    study = picks.STUDY | {"seeds": 1, "figures": {"learning_curves": None}}
    study |= {"arms": {"blind": None, "scrambled": None}, "guides_alone": False}
    project.experiment(
        json.dumps({"model": model, "budget_usd": 1, "studies": {"gymnasium": study}})
    )
    project.run("guiderail", "plan")
    return project


def test_a_co_author_with_other_packages_draws_a_figure_by_the_guide(author, outside, server):
    push, pull, _ = re.findall(
        r"```sh\n(.*?)```", (ROOT / "docs/how-to/share.md").read_text(), re.S
    )
    author.run("bash", "-euc", push)
    assert str(ROOT) not in (author / "dvc.yaml").read_text() + (author / "dvc.lock").read_text()
    server.seen.clear()
    outside.write("other/numpy-99.dist-info/METADATA", "Name: numpy\nVersion: 99\n")
    author.env = WHO | outside.env | {"PYTHONPATH": str(outside / "other")}
    said = author.run("bash", "-euc", pull)
    assert "packages changed: numpy" in said
    ran = re.findall(r"^\[\d+/\d+ done.*?\] (\S+)", said, re.MULTILINE)
    assert ran == ["gymnasium/summary", "gymnasium/figure/results"]
    assert (author / f"../colleague/{FIGURE}").read_bytes() == (author / FIGURE).read_bytes()
    assert not server.seen


def test_the_commands_that_the_report_prints_repeat_it_in_a_fresh_clone(finished, tmp_path):
    page = (finished / "results/mine/report.html").read_text()
    commands = html.unescape("\n".join(re.findall("<pre>(snakemake .*?)</pre>", page, re.S)))
    assert commands.count("snakemake ") == 3
    finished.env = WHO
    finished.run("sh", "-ec", "git add -A && git commit -qm run && git clone -q . ../clone")
    clone = Project(tmp_path / "clone")
    assert not (clone / "results/mine").exists()
    clone.run("sh", "-ec", commands)
    assert clone.tables("mine") == finished.tables("mine")
    assert (clone / "results/mine/report.html").exists()


def test_copies_for_experiments_ask_nothing_twice_and_share_a_budget(author, server):
    def spent():
        return re.search(r"budget: \S+", author.run("guiderail", "check"))[0]

    def experiment(how, key):
        change = f"config/studies/gymnasium.yaml:{key}"
        author.run("dvc", "exp", "run", how, "-S", change, "gymnasium/guidance/model")

    author.run("git", "add", ".")
    author.run("git", "commit", "-qm", "start")
    unspent = spent()
    experiment("--temp", "calibration=0.1")
    asked, after_one = len(server.seen), spent()
    assert asked
    assert after_one != unspent
    experiment("--queue", "calibration=0.2")
    author.run("dvc", "exp", "run", "--run-all")
    assert "Success" in author.run("dvc", "queue", "status")
    assert (len(server.seen), spent()) == (asked, after_one)
