import json
from types import SimpleNamespace

import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from guiderail.cli import leaderboard
from guiderail.errors import GuiderailError
from guiderail.io.files import files_under
from guiderail.llm.cases import read_cases
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.studies.wildfire.commands import app as commands
from guiderail.studies.wildfire.datasets import read_maps
from guiderail.studies.wildfire.evaluation.hivex.cards import read_card
from guiderail.studies.wildfire.plots import learning_curves
from support import unity_stand_in
from support.providers import Say

CARD = "guiderail-wildfire-sim-PPO-model-task-0-difficulty-1"


def plan(project, keys):
    project.experiment(f"extends: smoke\nstudies:\n  wildfire:\n    {keys}\n")
    return make_plan(load_experiment("mine"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("ppo: {num_envs: 5000}", "ppo.num_envs: should be less than or equal to 4096"),
        ("tasks: find_fier", "tasks: unknown task; did you mean 'find_fire'?"),
        ("levels: [1, 11]", "levels[1]: "),
        ("planes: 7", "planes: "),
        ("{fires: 2, backends: unity, unity: {build: nowhere}}", "fires: Unity lights one fire"),
        ("backends: unity", "backends: needs `unity: {build: PATH}`"),
        (
            "{backends: unity, unity: {build: nowhere}}",
            "unity.build: there is no Unity build at nowhere",
        ),
        ("arms: {x: {guide: human}}", "arms.x.file: `guide: human` and `file` go together"),
        (
            "arms: {x: {guide: human, file: Snakefile}}",
            "arms.x.file: Snakefile, line 1: should be one JSON",
        ),
        ("arms: {x: {guide: file}}", "arms.x.guide: this study has no file guide"),
        ("arms: {x: {guide: none, ppo: {rl: 1}}}", "arms.x.ppo.rl: unknown key"),
        (
            "arms: {x: {guide: none, override_mode: imitate}}",
            "arms.x.override_mode: an unguided arm",
        ),
        ("arms: {random_pilot: {guide: none}}", "arms.random_pilot: this name is taken"),
        (
            "prompts: {rule: prompts/wildfire/word.txt}",
            "prompts.rule: prompts/wildfire/word.txt: 'word' is undefined",
        ),
        ("ppo: {num_envs: 4000, num_steps: 9000}", "ppo: an iteration of arm 'unguided' is over"),
    ],
)
def test_a_fault_stops_the_plan(planning, keys, message):
    with pytest.raises(GuiderailError) as raised:
        plan(planning, keys)
    assert f"mine.yaml, line 4: studies.wildfire.{message}" in str(raised.value)


def test_more_test_maps_train_nothing_again_and_too_many_stages_are_refused(planning):
    few, many = (plan(planning, f"test_maps: {count}").nodes for count in (4, 5))
    assert few["wildfire/train/model"].lineage == many["wildfire/train/model"].lineage
    assert few["wildfire/evaluate/model"].lineage != many["wildfire/evaluate/model"].lineage
    with pytest.raises(GuiderailError, match="gives 20,000 train stages"):
        plan(planning, "{seeds: 1000, seeds_per_job: 1, levels: [1, 2]}")


def test_every_arm_has_the_same_budget_and_cases_and_both_claims_are_judged(here):
    unity_stand_in.install(here / "build")
    nodes = plan(
        here, "{backends: [jax, Unity], unity: {build: build}, tasks: [Find_Fire, 0]}"
    ).nodes
    settings = {
        kind: [n.recipe.settings for n in nodes.values() if n.kind == kind]
        for kind in ("train", "evaluate")
    }
    assert [s["steps"] for s in settings["train"]] == [20_000] * 2 * 2 * 10
    assert {s["episodes"] for s in settings["evaluate"]} == {4}
    assert (
        nodes["wildfire/evaluate/unity.task7.unguided"].recipe.settings["control"]["controller"]
        == "rule"
    )
    comparisons = nodes["wildfire/summary"].recipe.settings["comparisons"]
    assert [(c["baseline"], c["metric"], c["condition"]) for c in comparisons if c["primary"]] == [
        (baseline, "village_saved", condition)
        for condition in ("help_off", "help_on")
        for baseline in ("unguided", "nearest_fire", "blind", "scrambled")
    ]
    drawn = nodes["wildfire/figure/help_on_off_secondary"].recipe.settings["arms"]
    assert [arm["name"] for arm in drawn if "(biased)" in arm["label"]] == ["scripted_upstream"]


def test_each_seed_has_its_own_test_maps_unless_a_persons_orders_are_replayed(here):
    here.write("orders.jsonl", '{"step": 0, "text": "plane 0 north"}\n')
    folder = here / "results/mine/wildfire/dataset/level1.fires2.test"
    nodes = plan(here, "{seeds: 2, fires: [1, 2]}").nodes
    here.run_here("wildfire/dataset/level1.fires2.test")
    first, second = (read_maps(folder / seed) for seed in ("seed_0", "seed_1"))
    assert not {m.tobytes() for m in first.height} & {m.tobytes() for m in second.height}
    carded = nodes["leaderboard/wildfire"].recipe.settings["entries"]
    assert {entry["training"]["scenario"]["fires"] for entry in carded} == {1}
    nodes = plan(here, "{seeds: 2, arms: {me: {guide: human, file: orders.jsonl}}}").nodes
    assert not nodes["wildfire/dataset/level1.test"].recipe.settings["draws"]


def test_a_run_too_short_to_end_an_episode_still_has_its_curves_drawn(shipped, tmp_path):
    header = "task,backend,arm,seed,step,episodes,trees_extinguished,crashes\n"
    (tmp_path / "curves.csv").write_text(header)
    settings = shipped("smoke").figure_settings("learning_curves")
    learning_curves(SimpleNamespace(settings=settings, inputs={"tables": tmp_path}, out=tmp_path))
    assert pd.read_csv(tmp_path / "figure.csv").empty


def test_the_stages_train_test_and_film_an_arm_and_write_its_card(here, shipped):
    others = shipped("smoke").arms.keys() - {"unguided"}
    keys = {"seeds": 1, "steps": 1200, "train_maps": 4, "arms": dict.fromkeys(others)}
    nodes = plan(here, json.dumps(keys)).nodes
    wanted = (id for id, node in nodes.items() if node.kind in ("dataset", "train"))
    here.run_here(
        *wanted, "wildfire/evaluate/unguided", "wildfire/animation/episode", "leaderboard/wildfire"
    )
    folder = here / "results/mine"
    episodes = pd.read_csv(folder / "wildfire/evaluate/unguided/episodes.csv")
    tasks = episodes.groupby("condition")["tasks_issued"].agg(["size", "any"])
    assert set(tasks["size"]) == {4}
    assert tasks["any"].to_dict() == {
        "help_in_test_only": True,
        "help_off": False,
        "help_on": False,
    }
    crashed = episodes.query("crashes == 1 and not village_threatened")
    assert len(crashed) > crashed["village_saved"].sum() == 0
    with Image.open(folder / "figures/wildfire/episode.gif") as gif:
        assert gif.n_frames > 1
    (card,) = folder.glob("leaderboard/wildfire/cards/*/README.md")
    assert read_card(card)[:3] == (0, 1, 0)


@pytest.mark.slow
def test_the_whole_study_with_the_embedded_model_and_then_an_upload(here, small_model, hub):
    gone = dict.fromkeys(
        (
            "unguided",
            "scripted",
            "nearest_fire",
            "scripted_original",
            "scripted_upstream",
            "unguided_plain",
            "unguided_document",
        )
    )
    keys = {"seeds": 2, "steps": 2400, "train_maps": 2, "test_maps": 2, "arms": gone}
    planned = plan(here, json.dumps(keys))

    def invoke(app, *arguments):
        return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout

    upload = (leaderboard.app, "me", "--card", CARD)
    with pytest.raises(GuiderailError, match="leaderboard/wildfire is not up to date"):
        invoke(*upload, "--dry-run")
    here.run_here("wildfire/dataset/level1.train")
    asking = [id for id, node in planned.nodes.items() if node.kind == "train"]
    here.env = {"TMPDIR": str(here.root.parent)}  # where the lock on the model lies
    receipts = (planned.receipt(planned.nodes[id]) for id in asking)
    assert "waiting for another job" not in here.run("snakemake", *receipts)
    here.run_here(*(id for id in planned.nodes if id not in asking))
    folder = here / "results/mine"

    episodes = pd.read_csv(folder / "wildfire/episodes.csv")
    assert set(episodes["task"] + " " + episodes["backend"]) == {"main_task.level1.shaped jax"}
    sizes = episodes.groupby(["condition", "arm"]).size()
    assert sizes["help_on"].to_dict() == {"model": 4, "blind": 4, "scrambled": 4}
    assert list(sizes["help_off"].index) == [
        *("blind", "model", "random_pilot", "scrambled", "scripted_pilot")
    ]
    tasks = episodes.groupby("condition")["tasks_issued"].sum()
    assert tasks["help_on"] > tasks["help_off"] == 0
    asked = (folder / "wildfire/train/model/seed_0/transcript.jsonl").read_text().splitlines()
    assert len(asked) in range(1, 46)
    assert len(set(asked)) == len(asked)
    assert pd.read_csv(folder / "wildfire/guidance.csv")["fidelity"].dropna().between(0, 1).all()
    assert len(files_under(folder / "figures/wildfire")) == 2 * 4 + 2
    with Image.open(folder / "figures/wildfire/episode.gif") as gif:
        assert gif.n_frames > 5
    assert "data:image/gif" in (folder / "report.html").read_text()
    assert (
        "scripted_pilot"
        in pd.read_csv(folder / "leaderboard/leaderboard.csv").query("rank == 1")["arm"].tolist()
    )

    tree = folder / "leaderboard/wildfire/jax/model/results/AerialWildfireSuppression"
    assert [len(list((tree / phase).iterdir())) for phase in ("train", "test")] == [2, 2]
    (seed,) = set(pd.read_csv(folder / "leaderboard/wildfire.csv").query("arm == 'model'")["seed"])
    assert f"\n0,1,{seed}," in invoke(commands.app, "best", tree)
    card = folder / "leaderboard/wildfire/cards" / CARD
    weights = folder / f"wildfire/train/model/seed_{seed}/weights.safetensors"
    repositories, requests = hub
    assert f"would upload 6 files to me/{CARD}" in invoke(*upload, "--dry-run")
    assert not requests
    invoke(*upload)
    (repository,) = repositories.values()
    assert repository["visibility"] == "private"
    assert repository["files"] == {name: (card / name).read_bytes() for name in files_under(card)}
    assert repository["files"]["Agent/weights.safetensors"] == weights.read_bytes()


@pytest.mark.parametrize(("ahead", "questions"), [("true", 9 + 36), ("false", 2)])
def test_a_small_model_is_asked_ahead_all_that_training_will_ask(here, server, ahead, questions):
    model = f"{{name: openai/stand-in, api_base: '{server.address()}'}}"
    arms = "{model: {guide: model, questions: choices}}"
    plan(here, f"{{model: {model}, arms: {arms}, ask_ahead: {ahead}}}")
    server.answer = lambda _: Say("top left")
    here.run_here("wildfire/guidance/model")
    cases = read_cases(here / "results/mine/wildfire/guidance/model")
    assert len(server.seen) == len(cases) == questions
    assert sum(not case.differs for case in cases) == 1
