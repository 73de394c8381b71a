import os
import re
import signal
from collections import Counter

import pandas as pd
import pytest

from guiderail.errors import GuiderailError
from guiderail.report.specs import GATE
from support.dice_project import LATE, with_dice
from support.project import Project, wait_for

ALL = "arms: {unguided: {guide: none}, model: {guide: model}, scrambled: {guide: scrambled}}"


@pytest.fixture
def dice(here, monkeypatch):
    monkeypatch.syspath_prepend(here / "site")
    yield with_dice(
        here, f"{ALL}, seeds: {{looks: [10, 15, 20]}}, gains: {{soon: 3, late: 1, never: 0.2}}"
    )
    here.forget_modules()


def table(project, name):
    return pd.read_csv(project / f"results/mine/dice/{name}.csv")


def trained(project):
    runs = (project / "trained").read_text().splitlines()
    assert len(runs) == len(set(runs))
    return Counter(tuple(run.split()[:2]) for run in runs)


def report(project):
    return " ".join((project / "results/mine/report.html").read_text().split())


@pytest.mark.parametrize("per_job", ["null", pytest.param(4, marks=pytest.mark.slow)])
def test_each_task_stops_at_its_own_look_and_trains_no_later_seed(dice, per_job):
    dice.replace("config/experiments/mine.yaml", "gains:", f"seeds_per_job: {per_job}, gains:")
    dice.run_here()
    wanted = {"soon": 10, "late": 15, "never": 20}
    assert trained(dice) == {
        (task, arm): seeds
        for task, seeds in wanted.items()
        for arm in ("unguided", "model", "scrambled")
    }
    decisions = table(dice, "decisions").set_index("task")
    assert decisions["seeds"].to_dict() == wanted
    assert decisions["outcome"].tolist() == ["helped", "helped", "not_shown"]
    assert table(dice, "summary").groupby("task")["seeds"].max().to_dict() == wanted
    assert table(dice, "overall")["seeds"].tolist() == [10, 10]
    assert "97.8% interval" in (page := report(dice))
    assert re.search(
        r"about \d{3} seeds an arm would decide it, and take \d+ CPU-seconds more", page
    )
    assert "Over the tasks as a whole: helped" in page
    assert "were changed" not in page
    assert not dice.stale()


@pytest.mark.slow
def test_a_new_margin_trains_nothing_again_and_the_report_says_that_it_changed(dice):
    dice.replace("config/experiments/mine.yaml", "late: 1, ", "")
    dice.run_here()
    before = trained(dice)
    dice.replace("config/experiments/mine.yaml", "gains:", "margin: {never: 1.5}, gains:")
    assert not any(".look10" in id for id in dice.stale())
    dice.run_here()
    assert trained(dice) == before
    assert table(dice, "decisions").iloc[-1][["seeds", "outcome"]].tolist() == [10, "no_gain"]
    assert table(dice, "episodes").query("task == 'never'")["seed"].max() == 9
    assert (
        "changed after results had been seen, so the stated error rates may not hold. It had looks "
        "at 10, 15 and 20 seeds, and no margin. It now has looks at 10, 15 and 20 seeds, and a "
        "margin of 1.5 on never."
    ) in report(dice)


@pytest.mark.slow
def test_looks_take_up_the_runs_of_a_plain_count_and_say_that_those_were_seen(dice):
    dice.replace("config/experiments/mine.yaml", ", late: 1, never: 0.2", "")
    dice.replace("config/experiments/mine.yaml", "{looks: [10, 15, 20]}", "3")
    dice.run_here()
    assert "3 seeds<small>a first look" in report(dice)
    dice.replace("config/experiments/mine.yaml", "seeds: 3", "seeds: {looks: [10, 15]}")
    dice.run_here()
    assert trained(dice)["soon", "model"] == 10
    assert "It had 3 seeds, and no margin." in report(dice)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("seeds: {looks: [10, 10]}", "seeds.looks: should rise"),
        ("seeds: {looks: [2, 10]}", "seeds.looks.*3"),
        ("seeds: {look: [10]}", "did you mean 'looks'"),
        ("seeds: 5, looks: [10, 20]", "belongs in `seeds:"),
        ("seeds: 5, margin: 0", "margin: should be a number above 0"),
        ("seeds: 5, margin: {sone: 1}", "is no task; did you mean 'soon'"),
    ],
)
def test_a_wrong_design_is_named(dice, keys, message):
    dice.replace("config/experiments/mine.yaml", "seeds: {looks: [10, 15, 20]}", keys)
    with pytest.raises(GuiderailError, match=message):
        dice.plan()


@pytest.mark.parametrize(
    "study", ["say_select", "hanabi", "wildfire", "excavation", "manipulation"]
)
def test_in_every_study_a_later_seed_waits_for_a_look_and_guidance_is_made_once(
    study, tmp_path, monkeypatch
):
    monkeypatch.chdir((project := Project.create(tmp_path, study)).root)
    plain = project.plan().nodes
    project.experiment(f"{{extends: smoke, studies: {{{study}: {{seeds: {{looks: [3, 4, 6]}}}}}}}}")
    nodes = project.plan().nodes
    assert {id for id, node in nodes.items() if not node.interim} == set(plain)
    for id, node in nodes.items():
        last = max(node.recipe.settings.get("seeds") or [0])
        if node.kind in ("train", "evaluate") and 3 <= last < 6:
            assert node.needs[GATE] == f"{study}/evaluate/look{3 if last == 3 else 4}", id
        assert not (node.interim and (node.kind == "guidance" or "upstream" in id))


@pytest.mark.slow
def test_both_schedulers_stop_at_the_same_look_even_after_a_kill(project, tmp_path):
    with_dice(project, LATE)
    under_dvc = project.copy(tmp_path / "dvc")
    under_dvc.run("guiderail", "plan")
    under_dvc.dvc_repro()
    project.write("pause", "")
    first = project.start("snakemake", "all")
    wait_for((project / "paused").exists)
    os.killpg(first.pid, signal.SIGKILL)
    first.communicate()
    (project / "pause").unlink()
    assert not any(".look10" in id for id in project.snakemake("all"))
    assert project.tables("mine") == under_dvc.tables("mine")
    assert table(project, "verdicts")["seeds"].tolist() == [15]
    assert trained(under_dvc) == {("late", "model"): 15, ("late", "unguided"): 15}
    project.assert_idle()
    under_dvc.assert_idle()
