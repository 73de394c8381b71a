import json
import shutil
from unittest import mock

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from typer.testing import CliRunner

from guiderail.cli.project import Project as Workspace
from guiderail.envs.excavation.generators import generate
from guiderail.envs.excavation.site import TERRA_LEVELS
from guiderail.errors import GuiderailError
from guiderail.io.files import files_under
from guiderail.llm.transcript import transcripts_under
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.rl import loop
from guiderail.studies.excavation.commands.app import app
from guiderail.studies.excavation.commands.original import OriginalConfig
from guiderail.studies.excavation.guidance.partition import read_partitions
from guiderail.studies.excavation.guidance.states import read_answers
from guiderail.studies.excavation.learning import networks
from guiderail.studies.excavation.learning.improving import Standing, promoted
from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.learning.settings import Curriculum
from guiderail.studies.excavation.maps import read_level, write_level
from support.providers import Say


def plan(project, keys, base="smoke"):
    project.experiment(f"extends: {base}\nstudies:\n  excavation:\n    {keys}\n")
    return make_plan(load_experiment("mine"))


@pytest.fixture
def maps(here):
    for level in TERRA_LEVELS:
        write_level(here / "maps", level, [generate(level, 5, number) for number in range(4)])
    return here / "maps"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("levels: [single, tripple]", "levels[1]: unknown level; did you mean 'triple'?"),
        ("test_maps: 1", "test_maps: a scrambled or noisy arm needs two"),
        ("policy: {ppo: {gamma: 0}}", "policy.ppo.gamma: should be greater than 0"),
        ("machines: 9", "machines: "),
        ("interventions: always", "interventions: should be 'none', 'script' or 'planner'"),
        ("arms: {x: {guide: none, force: operator}}", "arms.x.force: is only for `guide: model`"),
        ("arms: {x: {guide: scripted, operator: model}}", "arms.x.operator: can be `model` only"),
        ("dataset: nowhere", "dataset: nowhere: there is no such folder"),
        (
            "{dataset: maps, test_maps: 3}",
            "dataset: maps/trenches/single/images/img_5.npy: is missing",
        ),
        ("policy: {file: Snakefile}", "policy.file: Snakefile: is no policy"),
        ("policy: {network: {widths: []}}", "policy.network.widths: the small network needs them"),
        ("policy: {ppo: {minibatches: 7}}", "policy.ppo.minibatches: should divide"),
        (
            "{levels: site_128, policy: {network: {kind: terra, widths: []}}}",
            "levels: with Terra's network, site_128 needs 4, 6 or 8 machines",
        ),
        (
            "prompts: {partitioning: old.txt}",
            "prompts.partitioning: old.txt: write {{ map_size }} for",
        ),
    ],
)
def test_a_fault_stops_the_plan(here, maps, keys, message):
    here.write("old.txt", "Split a site of {map_size} cells.")
    with pytest.raises(GuiderailError) as raised:
        plan(here, keys)
    assert f"mine.yaml, line 4: studies.excavation.{message}" in str(raised.value)


def test_each_role_is_judged_against_the_same_crew_and_right_answers_in_that_role(planning):
    nodes = plan(planning, "{}", "evidence").nodes
    tests = [node for id, node in nodes.items() if id.startswith("excavation/evaluate/")]
    shared = ([n.recipe.settings["working"], n.needs["policy"], n.needs["maps"]] for n in tests)
    assert len(set(map(json.dumps, shared))) == 1
    assert not any(node.model for node in tests)
    summary = nodes["excavation/summary"].recipe.settings
    assert summary["references"] == {
        "model": ["scripted"],
        "model_partition": ["scripted_partition"],
        "model_delegator": ["scripted_driving"],
        "model_operator": ["scripted_driving"],
    }
    primary = [c for c in summary["comparisons"] if c["primary"]]
    assert {(c["metric"], c["paired"]) for c in primary} == {("completed", True)}
    assert [c["baseline"] for c in primary[:2]] == ["unguided", "scrambled"]
    drawn = nodes["excavation/dataset/test"].recipe.settings["draws"]
    assert drawn == nodes["excavation/train/policy"].recipe.settings["seeds"] == list(range(10))


def test_paper_has_a_job_a_level_and_a_model_that_writes_has_a_control_at_its_rates(planning):
    keys = "{arms: {model: {questions: text}}, policy: {seed: null}}"
    nodes = plan(planning, keys, "paper").nodes
    needs = nodes["excavation/evaluate/triple.scrambled.seed3"].needs
    assert needs["rates"] == "excavation/evaluate/triple.model.seed3"
    assert needs["policy"] == "excavation/train/policy.seed3"
    comparisons = nodes["excavation/summary"].recipe.settings["comparisons"]
    assert len({c["arm"] for c in comparisons if c["baseline"] == "unguided_alone"}) == 7


def test_the_curriculum_goes_up_down_and_from_the_top_anywhere():
    rules, at, seen = (
        Curriculum(levels=[0, 1, 2], up_after=2, down_after=3),
        Standing(*np.zeros(2, "i4")),
        [],
    )
    step = jax.jit(promoted, static_argnums=3)
    for success in (0, 0, 0, 1, 0, 1, 1, 0, 0, 0, 1, 1, 1, 1, 1, 1):
        at = step(at, bool(success), 7, rules)
        seen.append(int(at.rung))
    assert seen == [0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 0, 1, 1, 2, 2, 1]


@pytest.mark.slow
def test_the_papers_network_and_curriculum_train_on_a_users_maps(here, maps):
    policy = {"maps": 2, "ppo": {"iterations": 2, "num_envs": 4, "num_steps": 4, "minibatches": 2}}
    write_level(maps, "foundations_large", [generate("foundations_large", 5, n) for n in range(4)])
    nodes = plan(
        here, json.dumps({"dataset": "maps", "test_maps": 2, "policy": policy}), "paper"
    ).nodes
    here.run_here("excavation/dataset/train", "excavation/train/policy")
    assert "start" not in nodes["excavation/train/policy"].needs
    (first, _) = read_level(here / "results/mine/excavation/dataset/train", "single")
    assert np.array_equal(first.target, read_level(maps, "single")[2].target)
    network, params = Policy.load(
        here / "results/mine/excavation/train/policy/seed_0/policy.safetensors"
    )
    fresh = networks.initialiser(network)(jax.random.key(0))
    assert network.kind == "terra"
    assert jax.tree.all(jax.tree.map(lambda a, b: bool((a != b).any()), params, fresh))


@pytest.fixture
def run(here, monkeypatch):
    """`guiderail excavation run`, in this process."""
    monkeypatch.setattr("guiderail.pipeline.runner.fix_arithmetic", lambda *_, **__: None)

    def invoke(*arguments, **env):
        done = CliRunner().invoke(
            app, list(map(str, arguments)), obj=Workspace(), env=env, catch_exceptions=False
        )
        assert done.exit_code == 0, done.output
        return done.output

    return invoke


@pytest.mark.slow
def test_the_whole_study_with_the_embedded_model(here, run, small_model):
    arms = dict.fromkeys(("scripted", "scripted_partition", "model_partition"))
    figures = {name: {"arms": ["model", "scrambled"]} for name in ("partitions", "dig")}
    keys = {"seeds": 2, "arms": arms, "figures": figures, "interventions": ["none", "planner"]}
    plan(here, json.dumps(keys))
    here.run_here()
    folder = here / "results/mine"
    episodes = pd.read_csv(folder / "excavation/episodes.csv")
    assert episodes.groupby(["task", "condition", "arm"]).size().tolist() == [4] * 12
    assert (episodes["rounds"].notna() == (episodes["completed"] == 1)).all()
    alone = episodes.query(
        "task == 'single' and arm == 'unguided' and condition == 'no_intervention'"
    )
    assert alone["coverage"].mean() > 0.5
    assert not episodes.query("condition == 'no_intervention'")["interventions"].any()
    guidance = pd.read_csv(folder / "excavation/guidance.csv").set_index("arm")
    assert guidance["questions"][["unguided", "scrambled"]].tolist() == [0, 0]
    assert guidance["questions"]["model"] - (4 + 16 + 16) in range(1, 9)  # and up to eight sites
    roles = guidance.loc["model"].filter(regex="r_fidelity$")
    assert (len(roles), roles.mean()) == (3, pytest.approx(guidance["fidelity"]["model"]))
    assert guidance["fidelity"].between(0, 1).tolist() == [False, True, True]
    given, twin = (folder / "excavation/guidance" / arm for arm in ("model", "scrambled"))
    split = read_partitions(given / "seed_1")["double"]
    assert {partition.outcome for partition in split} == {"given"}
    assert sorted(read_answers(given / "seed_1").values()) == sorted(
        read_answers(twin / "seed_1").values()
    )
    assert set(episodes["machines"]) == {2}
    first, second = (read_level(seed, "double") for seed in folder.glob("*/dataset/test/seed_*"))
    assert not np.array_equal(first[0].target, second[0].target)
    assert len(files_under(folder / "figures/excavation")) == 4 * 4 + 2
    with Image.open(folder / "figures/excavation/dig.gif") as gif:
        assert gif.n_frames > 5
    assert "share one: the small network" in (folder / "report.html").read_text()
    assert "driver: results/mine/excavation/train/policy/seed_0/policy.safetensors" in run("-n", 4)

    # Training that is stopped after its first chunk resumes to the same weights.
    weights = folder / "excavation/train/policy/seed_0/policy.safetensors"
    unbroken, whole_loop = weights.read_bytes(), loop.train
    shutil.rmtree(here / "store/runs")

    def stopped(place, state, chunk, _):
        whole_loop(place, state, chunk, 1)
        raise InterruptedError

    with mock.patch.object(loop, "train", stopped), pytest.raises(InterruptedError):
        here.run_here("excavation/train/policy")
    here.run_here("excavation/train/policy")
    assert json.loads((weights.parents[1] / "provenance.json").read_text())["runs"]["0"]["resumed"]
    assert weights.read_bytes() == unbroken


@pytest.mark.slow
@pytest.mark.parametrize("questions", ["text", "choices"])
def test_each_role_is_asked_with_the_prompts_that_its_stages_were_given(here, server, questions):
    roles = {
        "all": {"interventions": ["none", "script"]},
        "splits": {"delegator": "rule", "exact": True},
        "operates": {"partition": "manual", "force": "operator"},
    }
    arms = {name: {"guide": "model", "questions": questions} | keys for name, keys in roles.items()}
    keys = {"seeds": 1, "levels": "single", "driver": "planner", "max_steps": 2, "arms": arms}
    model = {"name": "gpt-4o", "api_base": server.address()}
    study = json.dumps(keys | {"delegation": {"every": 1}, "model": model})
    nodes = plan(here, f"{study}\nbudget_usd: 5\nmax_unusable: 1").nodes
    server.answer = lambda _: Say('{"action": 0}')
    ids = [f"excavation/{kind}/{name}" for name in roles for kind in ("guidance", "evaluate")]
    here.run_here("excavation/dataset/test", *ids)
    silent = {id for id in ids if not list(transcripts_under(here / "results/mine" / id))}
    quiet = {"excavation/guidance/operates"} if questions == "text" else set(ids[1::2])
    assert silent == {"excavation/evaluate/splits", *quiet}
    assert len(nodes["excavation/guidance/splits"].recipe.files) == 1


def test_the_originals_flags_and_variables_run_the_planner(run, maps):
    flags = ("--driver", "Planner", "--num_timesteps", 400, "-s", 3, "-n", 14, "--out", "a/b.csv")
    printed = run(*flags, DATASET_PATH=str(maps), DATASET_SIZE="2")
    episodes = pd.read_csv("a/b.csv")
    assert episodes["task"].tolist() == [*TERRA_LEVELS * 2, *TERRA_LEVELS[:2]]
    assert episodes["map"].tolist() == [1] * 6 + [2] * 6 + [1] * 2
    assert episodes["coverage"].mean() > 0.9
    assert f"{episodes['completed'].sum()} of 14" in printed
    assert "partition: manual; driver: the scripted planner; model: none" in printed
    run(*flags, "--level_index", 0, "--dataset-path", maps)
    assert pd.read_csv("a/b.csv").iloc[0].equals(episodes.iloc[0])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--dataset-size", 5), "foundations/images/img_5.npy: is missing; 5 maps are wanted"),
        ((), "run `snakemake excavation`, or give -run FILE or --driver planner"),
        (("-run", "no.pkl"), "no.pkl: there is no such policy"),
        (("--model_name", "gpt-4o", "--model_key", "bard"), "should be one of gpt, gemini, claude"),
        (("--driver", "planner", "--model_name", "gpt-4o"), "`budget_usd` of 'smoke': is missing"),
        (("--driver", "planner", "--config", "c.yaml"), "original_map_size is 128, but the maps"),
        (("--config", "d.yaml"), "d.yaml, line 1: fsp: unknown key"),
    ],
)
def test_a_run_that_cannot_start_says_why(here, run, maps, flags, message):
    here.write("c.yaml", "original_map_size: 128")
    here.write("d.yaml", "fsp: 3")
    with pytest.raises(GuiderailError, match=message):
        run(*flags, DATASET_PATH=str(maps))


def test_every_key_of_the_originals_config_has_its_setting(tmp_path, laptop):
    flags = [
        name for name, field in OriginalConfig.model_fields.items() if field.annotation is bool
    ]
    numbers = {"llm_call_frequency": 7, "max_num_partitions": 4, "intervention_check_frequency": 2}
    numbers |= {
        "stuck_detection_window": 6,
        "min_reward_threshold": 0.5,
        "intervention_cooldown": 9,
        "fps": 5,
    }
    lines = (
        f"{key.upper()}: {value}  # note\r\n"
        for key, value in (dict.fromkeys(flags, True) | numbers).items()
    )
    (tmp_path / "c.yaml").write_text("".join(lines), "utf-8-sig")
    original = OriginalConfig.read(tmp_path / "c.yaml")
    config = original.applied_to(laptop)
    assert config.working(original.arm).model_dump() == {
        **{
            "machines": 4,
            "driver": "policy",
            "max_steps": laptop.max_steps,
            "exclusive": True,
            "force": "operator",
        },
        "delegation": {"every": 7, "stuck_context": True, "progress_context": True},
        "stuck": {"check_every": 2, "window": 6, "min_reward": 0.5, "cooldown": 9},
    }
    assert (config.exact, config.interventions, config.film.fps) == (True, ("script",), 5)
    assert config.partitioning(original.arm).method == "manual"
    assert (
        OriginalConfig(use_random_partitioning=True, force_delegate_to_rl=True).arm.guide == "none"
    )


@pytest.mark.slow
def test_a_hosted_model_runs_the_hybrid_and_its_replies_replay_exactly(here, run, maps, server):
    def answer(seen):
        if "Share the work" in seen.text:
            return Say("[{'region_coords': (0, 0, 64, 64), 'start_pos': (0, 0)}]")
        return Say(
            "delegate_to_llm" if "at step 15" in seen.text else '{"action": 4} delegate_to_rl'
        )

    server.answer = answer
    here.experiment("{extends: smoke, budget_usd: 1}")
    here.write(
        "llm/config_llm.yaml", "enable_intervention: true\ngrid_rendering: true\napp_name: any"
    )
    model = ("--model_name", "gpt-4o", "--model_key", "gpt", "--api-base", server.address())
    flags = (*model, "--driver", "planner", "--level_index", 2, "--num_timesteps", 200)
    printed = run(*flags, "--out", "first.csv", DATASET_PATH=str(maps))
    (row,) = pd.read_csv("first.csv").to_dict("records")
    assert (row["partition"], row["fallbacks"], row["operated"], row["completed"]) == (
        "repaired",
        1,
        15,
        1,
    )
    assert f"{len(server.seen)} model calls" in printed
    assert all("data:image/png" in seen.text for seen in server.seen)
    assert [Image.open(f"first.{end}").format for end in ("png", "gif")] == ["PNG", "GIF"]
    server.seen.clear()
    run(*flags, "--out", "second.csv", DATASET_PATH=str(maps))
    assert not server.seen
    for end in ("csv", "transcript.jsonl"):
        assert (here / f"first.{end}").read_bytes() == (here / f"second.{end}").read_bytes()
