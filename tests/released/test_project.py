"""A project that an earlier release's `init` wrote, and ran, goes on under this one."""

import json
import shutil

import pandas as pd
import pytest

from guiderail.pipeline.config import load_experiment
from guiderail.pipeline.planner import make_plan
from guiderail.pipeline.receipts import survey
from guiderail.pipeline.upgrade import upgrade_project

pytestmark = pytest.mark.released

RULES = "workflow/rules/stages.smk"


def stored(project, *patterns):
    found = {p: p.read_bytes() for pattern in patterns for p in project.root.glob(pattern)}
    assert found
    return found


def go_offline(project):
    project.append("config/experiments/mine.yaml", "\noffline: true\n")


def keep_the_old_control(project):
    project.append("config/studies/gymnasium.yaml", "\nscramble: actions\n")


def test_all_its_configs_load(old):
    names = [path.stem for path in (old / "config/experiments").glob("*.yaml")]
    assert {"mine", "paper"} <= set(names)
    for name in names:
        assert load_experiment(name).studies


@pytest.mark.slow
def test_all_its_configs_plan(old):
    for path in (old / "config/experiments").glob("*.yaml"):
        assert "report" in make_plan(load_experiment(path.stem)).nodes


@pytest.mark.parametrize("kept", [True, False])
def test_after_accept_only_a_corrected_control_is_left_to_train(old, kept):
    shutil.rmtree(old / ".dvc")  # the slow test has what DVC makes of it
    keep_the_old_control(old) if kept else None
    weights = stored(old, "results/mine/*/train/*/seed_*/*")
    old.command("accept")
    left = {id for id, status in survey(old.plan()).items() if not status.done}
    made = {id for id in left if old.plan().nodes[id].kind in ("dataset", "guidance", "train")}
    assert made == {f"gymnasium/{kind}/scrambled" for kind in ("guidance", "train") if not kept}
    assert stored(old, "results/mine/*/train/*/seed_*/*") == weights


@pytest.mark.parametrize("lost", ["results", "store"])
def test_its_answers_replay_offline_from_the_store_or_the_transcripts(old, lost):
    go_offline(old)
    before = stored(old, "results/mine/*/guidance/*/prior.csv")
    shutil.rmtree(old / lost)
    old.run_here(*(id for id, n in old.plan().nodes.items() if n.kind in ("dataset", "guidance")))
    assert stored(old, "results/mine/*/guidance/*/prior.csv") == before


def test_upgrading_keeps_the_users_edits_and_is_done_once(old):
    old.replace(RULES, "resources:\n", "resources:\n            disk_mb=5,  # mine\n")
    old.append("Snakefile", '\n\nrule mine:\n    shell:\n        "true"\n')
    files = ("Snakefile", "workflow/**/*.smk", "config/**/*.yaml", "profiles/*/*", "prompts/*/*")
    before = stored(old, *files)
    upgrade_project()
    for path, text in stored(old, *files).items():
        lines = iter(text.splitlines())
        assert all(line in lines for line in before[path].splitlines())  # and in their order
    assert upgrade_project() == []


@pytest.mark.slow
def test_after_an_upgrade_and_accept_both_schedulers_finish_it_without_training(old):
    go_offline(old)
    keep_the_old_control(old)
    verdicts = pd.read_csv(old / "results/mine/gymnasium/verdicts.csv")
    old.run("guiderail", "upgrade")
    old.run("guiderail", "accept")
    ran = old.snakemake("all")
    assert "report" in ran
    assert not {id.partition("/")[0] for id in ran} & {"dataset", "guidance", "train"}
    old.assert_idle()
    again = pd.read_csv(old / "results/mine/gymnasium/verdicts.csv")
    pd.testing.assert_frame_equal(again[verdicts.columns], verdicts)  # from the old weights
    assert "accepted as harmless" in (old / "results/mine/report.html").read_text()


@pytest.mark.slow
def test_its_own_snakefile_trains_and_scores_as_before_with_no_upgrade(old):
    go_offline(old)
    id = "gymnasium/evaluate/model"
    before = pd.read_csv(old / f"results/mine/{id}/episodes.csv")
    assert "train/model" in old.snakemake(f"results/mine/{id}/receipt.json")
    after = pd.read_csv(old / f"results/mine/{id}/episodes.csv")
    assert after["return"].mean() == pytest.approx(before["return"].mean(), abs=1)
    runs = json.loads((old / f"results/mine/{id}/provenance.json").read_text())["runs"]
    assert not any(run["from_store"] for run in runs.values())


@pytest.mark.slow
def test_a_key_that_its_rules_would_drop_asks_for_the_upgrade(old):
    old.append("config/experiments/mine.yaml", "\nresources: {train: {gpus: 1, gpu_model: a100}}")
    if "gpu_model" not in (old / RULES).read_text():
        assert "run `guiderail upgrade`" in old.run("snakemake", "-n", fails=True)
        old.command("upgrade")
    assert "train/model" in old.snakemake("-n", "train")
