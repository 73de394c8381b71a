"""The five mechanisms in whole experiments, with a mock model."""

import json
import os
import runpy
import shutil
import subprocess
import sys
import traceback
from functools import partial
from unittest import mock

import numpy as np
import pytest

import guiderail
from guiderail.errors import GuiderailError
from guiderail.guidance import Mechanism, Potential, Review
from guiderail.guidance.mechanism import MECHANISMS
from guiderail.llm.question import Question
from guiderail.rl import checkpoint, loop
from support import hall
from support.project import ROOT
from support.providers import Say
from support.toys import PureSigns, Relay

ALL = list(MECHANISMS)
SMALL = hall.KEYS | {"seeds": 1, "steps": 384, "episodes": 2, "progress_bar": False}
SMALL |= {"ppo": {"num_envs": 2, "num_steps": 32, "epochs": 1, "minibatches": 1}, "greedy": False}
SMALL |= {"figures": {"results": None, "learning_curves": None}, "guides_alone": False}
ONLY_SCRIPTED = {"novelty": None, "model": None}


@pytest.fixture
def run(served, server):
    server.answer = hall.answer
    return lambda env=hall.Hall, **keys: guiderail.run(env, **SMALL | {"model": served} | keys)


def trained(result, arm, name="weights.safetensors"):
    return (result.report.parent / f"gymnasium/train/{arm}/seed_0/{name}").read_bytes()


@pytest.mark.slow
def test_a_list_compares_all_five_and_replays_offline(run, server, tmp_path):
    figures = {"results": None}
    keys = {"mechanism": ALL, "figures": figures, "guides_alone": True, "folder": tmp_path / "a"}
    result = run(**keys)
    primary = result.verdicts.query("primary")
    assert set(zip(primary["arm"], primary["baseline"], strict=True)) == {
        (f"model_{name}", control)
        for name in ALL
        for control in ("unguided" + "_subgoals" * (name == "subgoals"), f"scrambled_{name}")
    } | {(f"model_{name}", f"blind_{name}") for name in ("prior", "takeover")} | {
        (f"model_{name}", "novelty" + "_subgoals" * (name == "subgoals")) for name in ALL
    }
    guidance = result.guidance.set_index("arm")
    for name in ALL:
        model, twin = guidance.loc[f"model_{name}"], guidance.loc[f"scrambled_{name}"]
        assert model["fidelity"] == pytest.approx(1, abs=0.03)
        assert twin["fidelity"] < 0.8
        assert model["calls"] > twin["calls"] == 0
        assert trained(result, f"scrambled_{name}") != trained(result, f"model_{name}")
        cases = result.report.parent / f"gymnasium/guidance/model_{name}/cases.json"
        assert all(case["rule"] for case in json.loads(cases.read_text())["cases"])
    assert guidance.loc["model_preferences", "order_agreement"] > 0.9
    for name in ("subgoals", "formula"):
        assert trained(result, f"model_{name}") == trained(result, f"scripted_{name}")
    assert result.advice["model_subgoals"] == "1. get the key\n2. near the door\n"
    assert result.advice["model_preferences"].splitlines()[1].endswith("at 5, with the key.")
    assert f"<pre>{hall.FORMULA}" in result.report.read_text()
    assert set(result.figures) == {"sweep_mechanism", "learning_curves"}
    helped = result.episodes.dropna(subset=["helped_return", "taken_over"])
    assert set(helped["arm"]) == {
        f"{g}_takeover" for g in ("scripted", "model", "blind", "scrambled")
    }
    assert helped["taken_over"].between(0.001, 0.5).all()
    assert result.yardsticks.query("arm == 'model_takeover'")["return"].tolist() == [1, 1]

    asked, keys["folder"] = len(server.seen), tmp_path / "b"
    (tmp_path / "b/store").mkdir(parents=True)
    (tmp_path / "a/store/answers").rename(tmp_path / "b/store/answers")
    again = run(**keys, offline=True)
    assert (again.trained, len(server.seen)) == (result.trained, asked)
    assert again.episodes.equals(result.episodes)
    assert again.curves.equals(result.curves)


@pytest.mark.slow
def test_with_no_strength_each_is_its_unguided_arm_byte_for_byte(run, tmp_path):
    figures = SMALL["figures"] | {"sweep_mechanism": {"size": [2, 2]}}
    result = run(mechanism=ALL, lambda_=0, arms=ONLY_SCRIPTED, folder=tmp_path, figures=figures)
    for name in ALL:
        control = "unguided" + "_subgoals" * (name == "subgoals")
        for file in ("weights.safetensors", "curve.csv"):
            assert trained(result, f"scripted_{name}", file) == trained(result, control, file)


@pytest.mark.parametrize(
    "keys",
    [{"mechanism": name} for name in ALL]
    + [{"mechanism": "takeover", "when": "stuck"}, {"mechanism": "preferences", "bonus": True}],
    ids=lambda keys: "-".join(map(str, keys.values())),
)
@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_bytes(run, tmp_path, keys):
    save = checkpoint.save
    keys = keys | {"arms": dict.fromkeys(["unguided", "novelty", "scripted", "scrambled"])}
    keys["ppo"] = SMALL["ppo"] | {"num_steps": 96}  # it dies in the middle of a later episode

    def save_and_die(folder, point):
        save(folder, point)
        raise KeyboardInterrupt

    whole = run(**keys, folder=tmp_path / "whole")
    with mock.patch.object(loop.checkpoint, "save", save_and_die), pytest.raises(KeyboardInterrupt):
        run(**keys, folder=tmp_path / "killed")
    resumed = run(**keys, folder=tmp_path / "killed")
    provenance = json.loads(trained(resumed, "model", "../provenance.json"))
    assert provenance["runs"]["0"]["resumed"]
    for file in ("weights.safetensors", "curve.csv"):
        assert trained(resumed, "model", file) == trained(whole, "model", file)


@pytest.mark.slow
def test_a_bonus_that_is_farmed_gets_a_warning_and_the_verdict_of_the_true_reward(run):
    arms = ONLY_SCRIPTED | {"farmer": {"guide": "scripted", "bonus": True}}
    ppo = {"num_envs": 8, "num_steps": 32}
    result = run(mechanism="formula", formula="key", arms=arms, seeds=5, steps=2048, ppo=ppo)
    verdicts = result.verdicts.query("metric == 'return'").set_index("arm")["verdict"]
    assert (verdicts["farmer"], verdicts["scripted"]) == ("worse", "unclear")
    (warning,) = result.diagnosis.query("finding == 'shaping_farmed'")["text"]
    assert warning.startswith("The arm farmer farms its shaping")


@pytest.mark.slow
def test_a_faulty_formula_goes_back_once_and_is_never_run(run, server, tmp_path):
    server.script = [Say(f"__import__('os').mkdir('{tmp_path}/ran')"), Say("key / (place - 3)")]
    result = run(
        mechanism="formula", max_unusable=1, folder=tmp_path / "a", arms={"scripted": None}
    )
    assert "mkdir is no function" in server.seen[1].text
    assert len(server.seen) == 2
    assert not (tmp_path / "ran").exists()
    assert "no usable formula" in result.advice["model"]
    assert trained(result, "model") == trained(result, "unguided")


@pytest.mark.slow
def test_candidates_train_on_another_seed_and_the_twin_gets_as_many(run, server):
    server.script = [Say("-key"), Say("odd"), Say("key + odd")]
    result = run(mechanism="formula", candidates=2, arms={"scripted": None, "unguided": None})
    assert "early" in server.seen[2].text
    for arm in ("model", "scrambled, seed 0"):
        assert len(result.advice[arm].partition("training:\n")[2].splitlines()) == 3


@pytest.mark.parametrize(
    ("mechanism", "said", "text"),
    [
        ("subgoals", ["get the key", "near the door", "done"], "1. get the key\n2. near the door"),
        ("formula", ["less", "more", "irrelevant"], "- 0.167 * place + 1 * key"),
        ("preferences", ["all", *["none"] * 20], "1  You are at 0, with the key."),
    ],
)
def test_the_simple_form_asks_only_for_choices(served, server, mechanism, said, text):
    server.script = [Say(answer) for answer in said]
    model = guiderail.get_model(**served, concurrency=1)
    env = guiderail.GuidedEnv(
        hall.Hall(), mechanism, **hall.KEYS, form="simple", model=model, steps=1
    )
    assert text in env.review.text


def test_a_plan_that_returns_to_a_goal_is_kept_whole_and_followed(served, server):
    plan = ["near the door", "get the key", "near the door"]
    server.script = [Say(json.dumps({"plan": plan}))]
    env = guiderail.GuidedEnv(hall.Hall(), "subgoals", **hall.KEYS, model=served, steps=1, gamma=1)
    assert env.advice["plan"] == plan
    env.reset(seed=0)
    paid = np.array([env.step(action)[1] for action in [1] * 3 + [0] * 6 + [1] * 5])
    assert paid[paid != 0] == pytest.approx([paid[-1]] * 3)


@pytest.mark.slow
def test_with_a_skill_for_each_goal_the_policy_corrects_them_beside_a_plan_alone_arm(run):
    skills = {"get the key": lambda _: [-1], "near the door": lambda _: [1], "rest": lambda _: None}
    keys = {"actions": None, "rule": None, "skills": skills, "mechanism": "subgoals"}
    result = run(partial(hall.Hall, continuous=True), **keys, arms={"scripted": None})
    returns = result.episodes.groupby("arm")["return"].mean()
    assert returns["model"] == returns["model_alone"] == 1
    pairs = result.verdicts.query("metric == 'return'").set_index(["arm", "baseline"])["primary"]
    assert pairs["model", "unguided"]
    assert not pairs["model", "model_alone"]
    assert not pairs["model_alone", "unguided"]


@pytest.mark.slow
def test_a_guide_that_takes_over_picks_among_skills(run, server):
    server.answer = lambda seen: Say("fetch" if "without" in seen.text else "leave")
    skills = {"fetch": lambda seen: None if seen[1] else "left", "leave": lambda _: "right"}
    keys = {"skills": skills, "rule": lambda seen: "leave" if seen[1] else "fetch"}
    result = run(
        mechanism="takeover", **keys, guides_alone=True, arms={"blind": None, "scrambled": None}
    )
    assert result.guidance["fidelity"].dropna().tolist() == [1, 1]
    assert result.yardsticks.query("player == 'guide'")["return"].tolist() == [1] * 4


@pytest.mark.slow
@pytest.mark.parametrize("env", [Relay, PureSigns])
def test_several_agents_and_an_environment_in_jax_can_be_coached(run, env):
    def sign(seen):
        return int(np.ravel(seen)[0])

    keys = {"goals": {}, "plan": [], "progress": True}
    keys |= {"describe": lambda seen: f"sign {sign(seen)}", "rule": sign, "formula": "sign"}
    keys |= {"features": lambda seen: {"sign": sign(seen)}, "guides_alone": True}
    arms = ONLY_SCRIPTED | {
        "unguided": None,
        "shaped": {"guide": "scripted", "mechanism": "formula"},
    }
    result = run(env, **keys, mechanism="takeover", arms=arms)
    alone = result.yardsticks.query("player == 'guide'")["return"]
    assert set(alone) == {2 if env is Relay else 3}
    curve = result.curves.query("arm == 'shaped'")
    assert (curve["shaped_return"] != curve["return"]).any()


class Side(Mechanism):
    """The model says which end of the hall matters."""

    def ask(self):
        (answer,) = self.problem.asked.choose([Question("Which end?", ("left", "right"))])
        return {"end": hall.END * int(np.argmax(answer.probabilities))}

    def scramble(self, advice, seed):
        return {"end": hall.END - advice["end"]}

    def review(self, advice, seed):
        return Review(text=f"<b>{advice['end']}</b>")

    def guidance(self, advice, strength, seed):
        def near(obs):
            return 1 - abs(obs[0] - advice["end"]) / hall.END

        return Potential(near, strength, self.problem.gamma)


@pytest.mark.slow
def test_a_user_adds_a_sixth(run, server, tmp_path):
    server.answer = lambda seen: Say("right") if "Which end" in seen.text else hall.answer(seen)
    arms = {
        "own": {"guide": "model", "mechanism": Side},
        "twin": {"guide": "scrambled", "of": "own"},
    }
    result = run(mechanism="formula", arms=arms | {"scripted": None}, folder=tmp_path)
    assert trained(result, "own") != trained(result, "twin")
    assert {result.advice["own"], result.advice["twin, seed 0"]} <= {"<b>0</b>\n", "<b>6</b>\n"}
    assert "&lt;b&gt;6" in result.report.read_text()


SIXTH = """
from guiderail.guidance import Keys, Mechanism, Potential


class Lure(Mechanism):
    class Options(Keys):
        place: int = 0

    def scripted(self):
        return {"place": self.keys.place}

    def review(self, advice, seed):
        return super().review(advice, seed)._replace(text=f"to {advice['place']}")

    def guidance(self, advice, strength, seed):
        return Potential(lambda obs: obs[0] == advice["place"], strength, self.problem.gamma)
"""


def test_a_users_mechanism_declares_a_key_that_is_checked_swept_and_set_in_an_arm(run):
    exec(SIXTH, names := {"__name__": __name__})
    arms = ONLY_SCRIPTED | {"far": {"guide": "scripted", "place": [5, 6]}}
    result = run(mechanism=names["Lure"], place=2, arms=arms)
    assert result.advice == {"scripted": "to 2\n", "far_place_5": "to 5\n", "far_place_6": "to 6\n"}
    with pytest.raises(GuiderailError, match=r"place: .*integer"):
        run(mechanism=names["Lure"], place="left", arms=ONLY_SCRIPTED)


@pytest.mark.slow
def test_one_more_file_among_the_mechanisms_is_a_sixth_with_a_key_of_its_own(tmp_path):
    for part in ("src", "config", "prompts"):
        shutil.copytree(ROOT / part, tmp_path / part)
    (tmp_path / "src/guiderail/guidance/mechanisms/lure.py").write_text(SIXTH)
    script = f"""
import guiderail
from support import hall
keys = {ONLY_SCRIPTED}, dict(instruction="Go.", seeds=1, steps=8, samples=50, episodes=1)
print(guiderail.run(hall.Hall, mechanism="lure", place=4, arms=keys[0], **keys[1]).advice)
"""
    paths = os.pathsep.join(map(str, (tmp_path / "src", ROOT / "tests")))
    given = {"env": os.environ | {"PYTHONPATH": paths}, "text": True, "cwd": tmp_path}
    assert "'scripted': 'to 4" in subprocess.check_output([sys.executable, "-c", script], **given)


def test_run_reaches_the_learner_through_at_most_eight_files(run):
    stacks, train = [], loop.train

    def noted(*given):
        stacks.append([frame.filename for frame in traceback.extract_stack()])
        return train(*given)

    with mock.patch.object(loop, "train", noted):
        run(arms=ONLY_SCRIPTED | {"scripted": None})
    ours = [name.partition("/guiderail/")[2] for name in stacks[0] if "/src/guiderail/" in name]
    files = list(dict.fromkeys(ours))
    assert len(files) <= 8
    assert (files[0], files[-1]) == ("api/running.py", "rl/learner.py")
    page = (ROOT / "docs/concepts/architecture.md").read_text()
    places = [page.index(f"{number}. `{name}`") for number, name in enumerate(files, 1)]
    assert places == sorted(places)


@pytest.mark.slow
def test_an_edit_retrains_only_the_arms_that_use_it(run, tmp_path):
    keys = {"mechanism": ["takeover", "formula"], "arms": ONLY_SCRIPTED, "folder": tmp_path}
    assert run(**keys).trained == 3
    assert (
        run(**keys, features=lambda seen: hall.features(seen) | {"key": 2 * seen[1]}).trained == 1
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arms": {"model": {"guide": "model", "bonus": True}}}, "bonus: has no effect"),
        ({"arms": {"model": {"guide": "model", "plan": hall.PLAN}}}, "only for `guide: scripted`"),
        ({"mechanism": "formula", "arms": {"model": {"noise": 0.5}}}, "noise: has no effect"),
        ({"mechanism": "formula", "formula": "key ^ 2"}, "a power is written with"),
        ({"prompts": {"formulas": __file__}}, "did you mean 'formula'"),
    ],
)
def test_a_key_that_would_do_nothing_is_refused(run, keys, message):
    with pytest.raises(GuiderailError, match=message):
        run(**keys)


@pytest.mark.slow
def test_all_five_work_with_stable_baselines3(served, server, monkeypatch):
    """The example's trainer, in the hall."""
    server.answer, real = hall.answer, guiderail.run
    keys = SMALL | {"model": served, "steps": 1024, "ppo": {}, "arms": {"scrambled": None}}

    def in_hall(_, *, trainer, mechanism, folder, **others):
        return real(hall.Hall, trainer=trainer, mechanism=mechanism, folder=folder, **keys)

    monkeypatch.setattr(guiderail, "run", in_hall)
    result = runpy.run_path(str(ROOT / "examples/five_ways.py"))["result"]
    curves = result.curves.groupby("arm")["return"].agg(list)
    for name in ALL:
        assert curves[f"model_{name}"] != curves["unguided" + "_subgoals" * (name == "subgoals")]
    assert result.episodes.query("arm == 'model_takeover'")["taken_over"].min() > 0
