"""Weights, transcripts and tables from an earlier release's `laptop`."""

import io
import shutil
from pathlib import Path
from pkgutil import resolve_name

import pandas as pd
import pytest

from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.llm.client import Client
from guiderail.llm.transcript import read_transcript
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.search import belief_training
from guiderail.studies.hanabi.evaluation.search.belief import load_belief
from guiderail.studies.hanabi.learning.agents import load_agent
from guiderail.study import Job, Run, seed_folder
from support.project import ROOT, lacking

pytestmark = pytest.mark.released


@pytest.fixture
def laptop(release):
    return release / "laptop"


def test_transcripts_are_read_whole(old, laptop):
    transcripts = list(laptop.rglob("transcript.jsonl"))
    assert len(transcripts) >= 5
    for path in transcripts:
        calls = len(path.read_text().splitlines())
        assert len(list(read_transcript(path))) == calls
        assert f" in {calls:,} calls" in old.command("transcript", path)


def test_compare_gives_the_verdicts_that_were_stored(old, laptop):
    tables = list(laptop.glob("*/episodes.csv"))
    assert tables
    for table in tables:
        before = pd.read_csv(table.with_name("verdicts.csv")).query("baseline == 'unguided'")
        options = ("--metric", before["metric"].iloc[0], "--baseline", "unguided")
        after = pd.read_csv(io.StringIO(old.command("compare", table, *options)))
        both = before.merge(after, on=["task", "condition", "arm", "metric"])
        assert len(both) >= 2
        for column in ("difference", "p"):  # a model arm's interval is at its share of the 5%
            assert list(both[f"{column}_y"]) == pytest.approx(list(both[f"{column}_x"]))


def evaluated(project, laptop, id, **settings):
    """The episodes of today's evaluate stage, for seed 0 of the release's trained run."""
    if not (project / "config/experiments/laptop.yaml").exists():  # a blank project
        for part in ("config", "prompts"):
            shutil.copytree(ROOT / part, project / part, dirs_exist_ok=True)
        for study, now, then in (
            ("wildfire", "ferry", "original"),
            ("wildfire", "rule: village", "rule: nearest"),
            ("excavation", "[trenches_128]", "[single]"),
            ("excavation", "max_steps: 150", "max_steps: 400"),
            (
                "excavation",
                "  unguided:",
                "  unguided_alone: {guide: none, machines: 1}\n  unguided:",
            ),
            ("manipulation", "[put_box]", "[pick_cube]"),
        ):
            path = project / f"config/studies/{study}.yaml"
            path.write_text(path.read_text().replace(now, then))  # as the release ran it
    project.write("config/config.yaml", "experiment: laptop")
    plan, inputs, out = project.plan(), {}, project / "out"
    if (study := id.partition("/")[0]) in plan.left_out:
        lacking(plan.left_out[study])

    def make(id):
        for need in plan.nodes[id].needs.values():
            make(need)
        project.run_here(id)

    for name, need in plan.nodes[id].needs.items():
        if plan.nodes[need].kind == "train":
            inputs[name] = laptop / need
        else:
            make(need)
            inputs[name] = plan.results / need
    recipe, model = plan.nodes[id].recipe, Client(None, project / "journal")

    def each_seed(test):
        (folder := out / seed_folder(0)).mkdir()
        test(Run(seed=0, out=folder, checkpoints=Path(), events=Path(), model=model))

    out.mkdir()
    given = recipe.settings | {"seeds": [0]} | settings
    given = resolve_name(recipe.settings_class).model_validate(given)
    job = Job(settings=given, inputs=inputs, files={}, out=out, model=model, each_seed=each_seed)
    resolve_name(recipe.run)(job)
    return pd.read_csv(out / "episodes.csv")


def at_the_end(run, column):
    return pd.read_csv(run / "curve.csv")[column].iloc[-1]


def test_say_selects_weights_score_as_before(old, laptop):
    episodes = evaluated(old, laptop, "say_select/evaluate/model")
    run = laptop / "say_select/train/model/seed_0"
    assert episodes["score"].mean() == pytest.approx(at_the_end(run, "score"))


@pytest.mark.slow
@pytest.mark.optimised
def test_hanabis_agent_and_belief_score_as_before(laptop):
    full, run = VARIANTS["full"], laptop / "hanabi/train/model_colour/seed_0"
    agent = load_agent(run / "weights.safetensors")
    score = matches.match(full, agent, agent, 1000).scores.mean()
    assert score == pytest.approx(at_the_end(run, "self_play"), abs=0.4)  # on other deals
    # The agent that it was trained on is not kept. This one was given the same instruction.
    belief = load_belief(next(laptop.glob("hanabi/train/*/seed_0/belief.safetensors")))
    table = belief_training.tested(belief, agent, 250)
    assert (table["belief"] @ table["cards"]) < (table["counts"] @ table["cards"])


@pytest.mark.slow
@pytest.mark.optimised
def test_wildfires_weights_score_as_before(old, laptop):
    after = evaluated(old, laptop, "wildfire/evaluate/unguided", filmed_seed=None)
    after = after.query("condition != 'help_on'").replace("help_in_test_only", "help_on")
    before = pd.read_csv(laptop / "wildfire/episodes.csv").query("arm == 'unguided' and seed == 0")
    means = [t.groupby("condition")["trees_extinguished"].mean().to_dict() for t in (after, before)]
    assert means[0] == pytest.approx(means[1], rel=0.1)  # another processor rounds differently


@pytest.mark.slow
@pytest.mark.optimised
def test_excavations_weights_score_as_before(old, laptop):
    only = {"levels": ["single"], "interventions": ["none"]}
    episodes = evaluated(old, laptop, "excavation/evaluate/unguided_alone", **only)
    before = pd.read_csv(laptop / "excavation/summary.csv").query(
        "arm == 'unguided_alone' and task == 'single' and metric == 'completed'"
    )
    before = before.set_index("condition").loc["no_intervention"]
    assert before["low"] <= episodes["completed"].mean() <= before["high"]


@pytest.mark.slow
def test_manipulations_weights_score_as_before(old, laptop):
    episodes = evaluated(old, laptop, "manipulation/evaluate/scripted_ppo")
    before = pd.read_csv(laptop / "manipulation/summary.csv").set_index(["arm", "metric"])
    before = before.loc[[("scripted_ppo", "success")]].iloc[0]
    assert before["low"] <= episodes["success"].mean() <= before["high"]
