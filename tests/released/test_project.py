"""A project that an earlier release's `init` wrote, and ran, goes on under this one."""

import json
import re
import shutil

import pandas as pd
import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.cache.receipts import survey
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.pipeline.upgrade import upgrade_project

pytestmark = pytest.mark.released

RULES = "workflow/rules/stages.smk"
OUTDATED = re.compile(rb"\b(scramble|worlds|steps|gae|rounds):|LAUNCH\.(outputs|command|targets)")


def stored(project, *patterns):
    found = {p: p.read_bytes() for pattern in patterns for p in project.root.glob(pattern)}
    assert found
    return found


def go_offline(project):
    project.append("config/experiments/mine.yaml", "\noffline: true\n")


def is_twin(id):
    return id.rpartition("/")[2].startswith(("blind", "scrambled"))


def is_new(id):
    """Also the novelty bonus, and training under a mechanism whose usual `lambda` has changed."""
    return is_twin(id) or bool(re.search("train/(novelty|.*_preferences|.*_formula)", id))


def test_all_its_configs_load(old):
    names = [path.stem for path in (old / "config/experiments").glob("*.yaml")]
    assert "mine" in names
    for name in names:
        assert load_experiment(name).studies


@pytest.mark.slow
def test_all_its_configs_plan(old):
    for path in (old / "config/experiments").glob("*.yaml"):
        assert "report" in make_plan(load_experiment(path.stem)).nodes


def test_after_accept_only_the_corrected_controls_are_left_to_train(old):
    shutil.rmtree(old / ".dvc")  # the slow test has what DVC makes of it
    weights = stored(old, "results/mine/*/train/*/seed_*/*")
    old.command("accept")
    nodes = (plan := old.plan()).nodes
    made = {id for id in nodes if nodes[id].kind in ("dataset", "guidance", "train")}
    left = {id for id, status in survey(plan).items() if id in made and not status.done}
    assert left == set(filter(is_new, made))
    assert {id.rpartition("/")[2].partition("_")[0] for id in left} >= {"blind", "novelty"}
    assert stored(old, "results/mine/*/train/*/seed_*/*") == weights


@pytest.mark.parametrize("lost", ["results", "store"])
def test_its_answers_replay_offline_from_the_store_or_the_transcripts(old, lost):
    go_offline(old)
    before = stored(old, "results/mine/*/guidance/model*/prior.csv")
    shutil.rmtree(old / lost)
    old.run_here(*(id for id, n in old.plan().nodes.items() if n.kind in ("dataset", "guidance")))
    assert stored(old, "results/mine/*/guidance/model*/prior.csv") == before


def test_upgrading_keeps_the_users_edits_and_is_done_once(untouched):
    old = untouched
    old.replace(RULES, "resources:\n", "resources:\n            disk_mb=5,  # mine\n")
    old.append("Snakefile", '\n\nrule mine:\n    shell:\n        "true"\n')
    files = ("Snakefile", "workflow/**/*.smk", "config/**/*.yaml", "profiles/*/*", "prompts/*/*")
    before = stored(old, *files)
    upgrade_project()
    for path, text in stored(old, *files).items():
        assert re.findall(rb"#.*", text) == re.findall(rb"#.*", before[path])
        kept = (line for line in before[path].splitlines() if not OUTDATED.search(line))
        lines = iter(text.splitlines())
        assert all(line in lines for line in kept)  # and in their order
    assert upgrade_project() == []


@pytest.mark.slow
def test_after_an_upgrade_and_accept_both_schedulers_train_only_the_controls(untouched):
    go_offline(old := untouched)
    before = pd.read_csv(old / "results/mine/gymnasium/summary.csv")
    old.run("guiderail", "upgrade")
    old.run("guiderail", "accept")
    planned = old.snakemake("all", "-n")
    made = [id for id in planned if id.partition("/")[0] in ("dataset", "guidance", "train")]
    assert {is_new(id) for id in made} == {True}
    # Its upgraded rules run a stage of each kind. This process is quicker at the many others.
    last = next(id for id in sorted(planned) if id.startswith("evaluate/scrambled"))
    assert last in old.snakemake(f"results/mine/gymnasium/{last}/receipt.json")
    left = (id for id, status in survey(old.plan()).items() if not status.done)
    old.run_here(*(id for id in left if id.startswith("gymnasium/")))
    assert "report" in old.snakemake("all")
    old.assert_idle()
    after = pd.read_csv(old / "results/mine/gymnasium/summary.csv")
    both = before[~("train/" + before["arm"]).map(is_new)].merge(
        after, how="left", on=["arm", "metric"]
    )
    assert both["mean_y"].tolist() == both["mean_x"].tolist()  # from the old weights
    assert "accepted as harmless" in (old / "results/mine/report.html").read_text()


@pytest.mark.slow
def test_without_accept_it_trains_again_and_scores_no_worse(old):
    go_offline(old)
    id = next(id for id in old.plan().nodes if id.startswith("gymnasium/evaluate/model"))
    before = pd.read_csv(old / f"results/mine/{id}/episodes.csv")
    assert id.replace("gymnasium/evaluate", "train") in old.snakemake(
        f"results/mine/{id}/receipt.json"
    )
    after = pd.read_csv(old / f"results/mine/{id}/episodes.csv")
    assert after["return"].mean() >= before["return"].mean() - before["return"].std()
    runs = json.loads((old / f"results/mine/{id}/provenance.json").read_text())["runs"]
    assert not any(run["from_store"] for run in runs.values())


def test_a_key_that_is_gone_asks_for_the_upgrade(untouched):
    with pytest.raises(GuiderailError, match="`guiderail upgrade`"):
        load_experiment("mine")
    upgrade_project()
    assert load_experiment("mine").studies


@pytest.mark.slow
def test_a_key_that_its_rules_would_drop_asks_for_the_upgrade(untouched):
    old = untouched
    old.append("config/experiments/mine.yaml", "\nresources: {train: {gpus: 1, gpu_model: a100}}")
    if "gpu_model" not in (old / RULES).read_text():
        assert "`guiderail upgrade`" in old.run("snakemake", "-n", fails=True)
    old.command("upgrade")
    assert any(stage.startswith("train/model") for stage in old.snakemake("-n", "train"))
