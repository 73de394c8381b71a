import io
from functools import partial

import jax
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.studies.hanabi.guidance import prior_file
from guiderail.studies.hanabi.guidance import stage as guides
from guiderail.studies.hanabi.learning.agents import Agent, load_agent, save_agent
from guiderail.studies.hanabi.learning.header import read_header
from guiderail.studies.hanabi.settings import Network
from support.providers import Say

FULL, SMALL = VARIANTS["full"], VARIANTS["small"]
NETWORK = Network(observation="derived", width=16, layers=1, memory_layers=0)
TINY = """
        extends: smoke
        studies:
          hanabi:
            network: {width: 16, layers: 1}
            ppo: {iterations: 2, games: 8, moves: 8, minibatches: 1}
            test_games: 20
            games: 20
            cross_games: 20
            belief: {network: {width: 8}, games: 8, minibatches: 1}"""


@pytest.fixture
def project(project):
    random = np.random.default_rng(0)
    for variant in (FULL, SMALL):
        like = jax.eval_shape(partial(Agent.new, variant, NETWORK), jax.random.key(0))
        agent = jax.tree.map(lambda leaf: random.normal(0, 0.1, leaf.shape).astype("f"), like)
        save_agent(project / f"{variant.name}.safetensors", agent)
        prior_file.write_prior(
            project / variant.name, variant, guides.exact_rule(variant, "rank").tolist()
        )
    project.write("empty.txt", " \n")
    return project


@pytest.fixture
def table(command):
    return lambda *arguments: pd.read_csv(io.StringIO(command(*arguments)))


def plan(project, keys, base="smoke"):
    project.experiment(f"extends: {base}\nstudies:\n  hanabi:\n    {keys}\n")
    return make_plan(load_experiment("mine"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (
            "instructions: {rank: {text: empty.txt}}",
            "instructions.rank.text: empty.txt: the instruction is empty",
        ),
        (
            "arms: {x: {guide: file, instruction: rank, file: full/prior.csv}}",
            "arms.x.file: full/prior.csv: has 321 rows, but a prior for the small game has 26",
        ),
        (
            "start: full.safetensors",
            "start: full.safetensors: plays the full game, and not the small",
        ),
        ("start: empty.txt", "start: empty.txt: is not a Hanabi checkpoint"),
        (
            "{start: small.safetensors, network: {width: 9}}",
            "start: small.safetensors: has another",
        ),
        ("arms: {x: {guide: model, instruction: color}}", "arms.x.instruction: should be one of"),
        (
            "prompts: {yes_no: prompts/hanabi/rank.txt}",
            "prompts.yes_no: prompts/hanabi/rank.txt: should use",
        ),
        ("arms: {x: {guide: file, instruction: rank}}", "arms.x.file: `guide: file` goes with"),
        ("arms: {model_rank: {pretrained: a.pthw}}", "arms.model_rank.pretrained: needs `guide"),
        ("arms: {unguided: {searches: Adaptation}}", "arms.unguided.searches: an unguided arm"),
        ("search: {heat: 30}", "search.heat: should divide `rollouts`"),
        ("ppo: {minibatches: 7}", "ppo: `minibatches` should divide"),
    ],
)
def test_a_fault_stops_the_plan(here, keys, message):
    with pytest.raises(GuiderailError) as raised:
        plan(here, keys)
    assert f"mine.yaml, line 4: studies.hanabi.{message}" in str(raised.value)


def test_all_arms_share_a_start_and_a_budget_and_have_controls_of_their_own_learner(here):
    nodes = plan(here, "seeds: 1", base="paper").nodes
    runs = [node for node in nodes.values() if node.kind == "train" and "belief" not in node.id]
    budgets = {
        (node.needs["start"], node.recipe.settings["learner"]["iterations"]) for node in runs
    }
    assert budgets == {
        ("hanabi/dataset/pretrained.start_ppo", 75_000),
        ("hanabi/dataset/pretrained.start_q", 25_000),
    }
    comparisons = nodes["hanabi/summary"].recipe.settings["comparisons"]
    baselines = [c["baseline"] for c in comparisons if c["primary"] and c["arm"] == "q_model_rank"]
    assert baselines == ["q_unguided", "q_blind_rank", "q_scrambled_rank"]


def test_weights_come_back_as_they_were_saved(tmp_path, new_agent):
    save_agent(tmp_path / "a.safetensors", first := new_agent(SMALL, NETWORK))
    assert jax.tree.all(jax.tree.map(np.array_equal, load_agent(tmp_path / "a.safetensors"), first))


def test_an_arm_trains_and_its_checkpoint_is_evaluated_and_drawn(here, table):
    here.experiment(TINY + "\n            seeds: 1\n            start: small.safetensors")
    here.run_here("hanabi/guidance/scripted_rank", "hanabi/train/scripted_rank")
    run = here / "results/mine/hanabi/train/scripted_rank/seed_0"
    assert pd.read_csv(run / "curve.csv")["step"].tolist() == [0, 1, 2]
    before, after = load_agent(here / "small.safetensors"), load_agent(run / "weights.safetensors")
    assert not any(jax.tree.leaves(jax.tree.map(np.array_equal, before.params, after.params)))
    assert table("evaluate", run, "--games", 20)["games"].tolist() == [20]
    matrix = table("action-matrix", run, "--games", 20, "--overall", "--output", "new/matrix.PNG")
    assert matrix.set_index("move").sum(axis=None) == pytest.approx(1, abs=0.01)
    red, _, blue = np.array(Image.open(here / "new/matrix.PNG").convert("RGB"), int).T
    assert (blue - red > 50).mean() > 0.001
    with pytest.raises(GuiderailError, match=r"should end in \.png or \.pdf"):
        table("action-matrix", run, "--output", "matrix.csv")


@pytest.mark.slow
def test_the_commands_take_any_checkpoint(here, table):
    (row,) = table("evaluate", "small.safetensors", "scripted:rank", "--games", 20).to_dict(
        "records"
    )
    assert (row["variant"], row["games"]) == ("small", 20)
    assert row["score"] <= row["lenient_score"]
    matrix = table("action-matrix", "scripted:colour", "--games", 50).set_index("move")
    assert matrix.loc["C1", "P1":"P5"].sum() == pytest.approx(1, abs=1e-3)
    mixed = here.run(
        "guiderail", "hanabi", "evaluate", "full.safetensors", "small.safetensors", fails=True
    )
    assert mixed == "error: small.safetensors: plays the small game, and not the full one\n"


@pytest.mark.slow
def test_a_lone_checkpoint_gets_a_belief_model_and_searches(here, table, monkeypatch):
    def in_folder(*arguments):
        monkeypatch.chdir(here / "small")
        return table(arguments[0], "../small.safetensors", *arguments[1:])

    here.experiment(TINY)
    (row,) = in_folder("belief", "--output", "belief.safetensors").to_dict("records")
    assert 0 < row["belief"] != row["counts"] < np.log(10)
    assert {path.name for path in (here / "small").iterdir()} == {"prior.csv", "belief.safetensors"}
    with pytest.raises(GuiderailError, match="is there already"):
        in_folder("belief", "--output", "belief.safetensors")
    (row,) = in_folder("search", "--belief", "belief.safetensors", "--deals", 4).to_dict("records")
    assert row["low"] <= row["gain"] == pytest.approx(row["search"] - row["alone"])
    assert (row["deals"], row["gain"] > 0) == (4, True)
    with pytest.raises(GuiderailError, match="is no belief model for the full game"):
        table("search", "full.safetensors", "--belief", "small/belief.safetensors")


@pytest.mark.slow
def test_the_whole_study_with_an_embedded_and_a_hosted_model(project, here, server, small_model):
    project.write("mine.txt", "I discard whenever I can.")
    server.answer = lambda seen: Say("A" if "now discard" in seen.text else "B")
    project.experiment(
        f"""{TINY}
            seeds: 2
            start: small.safetensors
            instructions: {{thrift: {{text: mine.txt}}}}
            arms:
              scripted_colour: null
              scripted_rank: null
              model_rank: null
              scrambled_rank: null
              noisy:
                guide: file
                instruction: rank
                file: small/prior.csv
                noise: 0.2
                searches: [self, adaptation]
              model_thrift:
                guide: model
                instruction: thrift
                model: {{name: openai/mine, api_base: "{server.address()}"}}
        """
    )
    project.run_here()
    assert len(server.seen) == 26 * 6
    folder = project / "results/mine/hanabi"
    thrift = pd.read_csv(folder / "guidance/model_thrift/prior.csv").iloc[:, 3:]
    assert (
        list(thrift.columns[thrift.all()])
        == list(thrift.columns[thrift.any()])
        == ["discard_0", "discard_1"]
    )
    guidance = pd.read_csv(folder / "guidance.csv").set_index("arm")
    assert guidance["questions"].tolist() == [0, 5, 0, 0, 0, 156]
    assert 0.65 < guidance.loc["noisy", "fidelity"] < 0.95
    assert guidance.loc["model_thrift", "alike"]
    summary = pd.read_csv(folder / "summary.csv")
    scored = summary[summary["metric"] == "partner_score"].groupby("task")["arm"].agg(list)
    assert scored.to_dict() == {
        "colour": ["unguided", "model_colour", "blind_colour", "scrambled_colour"],
        "rank": ["unguided", "noisy"],
    }
    assert len(pd.read_csv(folder / "cross_play.csv")) == 12 * 13 // 2
    assert len(list((project / "results/mine/figures/hanabi").iterdir())) == 7 * 4
    gains = pd.read_csv(project / "results/mine/figures/hanabi/search.csv")
    assert gains.groupby(["arm", "partner_arm"])["way"].agg(list).to_dict() == {
        ("noisy", "noisy"): ["alone", "search"],
        ("unguided", "noisy"): ["alone", "with_prior", "search"],
    }
    told = read_header(folder / "train/model_thrift/seed_1/weights.safetensors").instruction
    assert told == "I discard whenever I can."
    assert "scripted partner" in (project / "results/mine/report.html").read_text()
    project.append("mine.txt", " Always.")
    rerun = {id for id in project.snakemake("evaluate", "-n") if "thrift" not in id}
    assert rerun == {"evaluate/between_arms"}
