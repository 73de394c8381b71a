"""`questions` and `picture` in whole experiments, with a mock model."""

import json
import shutil
from unittest import mock

import pytest

import guiderail
from guiderail.errors import GuiderailError
from guiderail.rl import checkpoint, loop
from support import targets
from support.providers import Say

pytestmark = pytest.mark.slow

SMALL = targets.KEYS | {"seeds": 1, "steps": 512, "episodes": 2, "progress_bar": False}
SMALL |= {"ppo": {"num_envs": 4, "num_steps": 32, "epochs": 4, "minibatches": 1}}
SMALL |= {"figures": dict.fromkeys(["results", "learning_curves", "film"]), "guides_alone": False}
WORDS = {"describe": targets.describe, "questions": 60}
KINDS = ["words", "pictures"]
ONLY_MODEL = {"arms": dict.fromkeys(["novelty", "scripted", "blind", "scrambled"])}


@pytest.fixture
def run(served, server):
    server.answer = targets.answer
    return lambda **keys: guiderail.run(targets.Targets, **SMALL | {"model": served} | keys)


def trained(result, name="weights.safetensors"):
    return (result.report.parent / f"gymnasium/train/model/seed_0/{name}").read_bytes()


def test_too_many_descriptions_are_refused_with_the_cure(run):
    with pytest.raises(GuiderailError, match="Set `questions: 300`"):
        run(describe=targets.describe, max_descriptions=100, **ONLY_MODEL)


def test_a_model_that_only_sees_helps_and_its_controls_do_not(run, server, tmp_path):
    keys = {"seeds": 5, "steps": 1024, "episodes": 20, "greedy": False, "folder": tmp_path}
    result = run(picture=True, questions=100, **keys)
    assert result.decisions["outcome"].tolist() == ["helped"]
    assert len(server.seen) == 100
    assert all("See the picture." in one.text and "[picture" not in one.text for one in server.seen)
    model = result.guidance.set_index("arm").loc["model"]
    assert min(model["fidelity"], model["student_agreement"]) > 0.85 > model["student_constant"]
    page = result.report.read_text()
    assert page.count("data:image/webp") == 100
    assert "unmarked</option>" not in page.lower()


def test_a_list_of_budgets_pays_for_the_largest_and_is_drawn(run, server, tmp_path):
    result = run(**WORDS | ONLY_MODEL | {"questions": [20, 60]}, folder=tmp_path, workers=2)
    assert len(server.seen) == 60
    assert result.guidance["questions"].tolist() == [0, 20, 60]
    assert [*tmp_path.rglob("sweep_questions.png")]


@pytest.mark.parametrize("mechanism", ["takeover", "preferences"])
def test_the_other_mechanisms_ask_no_more_than_the_budget(run, server, mechanism):
    result = run(**WORDS, mechanism=mechanism, progress=targets.progress, arms={"novelty": None})
    assert len(server.seen) == 60
    guidance = result.guidance.set_index("arm")
    assert guidance.loc[["model", "scripted"], "student_agreement"].min() > 0.8
    assert guidance["fidelity"]["scrambled"] < 0.75 < guidance["fidelity"]["model"]


def test_the_diagnosis_tells_a_poor_model_from_a_poor_student(run, server):
    def findings(**keys):
        found = run(**WORDS | ONLY_MODEL | keys).diagnosis["finding"]
        return [name for name in found if name.endswith(("student", "model"))]

    def hidden(seen):
        return [1000 * abs(seen[0]) % 1, 0.5]

    assert findings() == ["student"]
    of_hidden = {"describe": lambda o: targets.describe(hidden(o)), "questions": 120}
    assert findings(**of_hidden, rule=lambda o: targets.rule(hidden(o))) == ["poor_student"]
    server.answer = lambda seen: Say(targets.rule(targets.places_in(seen)[::-1]))
    assert findings(instruction="Name the other side.") == ["poor_model", "student"]


@pytest.mark.parametrize("keys", [WORDS, {"picture": targets.picture, "questions": 60}], ids=KINDS)
def test_a_run_resumes_and_replays_offline_to_the_same_bytes(run, server, tmp_path, keys):
    def save_and_die(folder, point):
        save(folder, point)
        if folder.is_relative_to(tmp_path):  # and not in the brief training that finds situations
            raise KeyboardInterrupt

    save, keys = checkpoint.save, keys | {"arms": ONLY_MODEL["arms"] | {"unguided": None}}
    whole = run(**keys, folder=tmp_path / "whole")
    with mock.patch.object(loop.checkpoint, "save", save_and_die), pytest.raises(KeyboardInterrupt):
        run(**keys, folder=tmp_path / "killed")
    resumed = run(**keys, folder=tmp_path / "killed")
    assert json.loads(trained(resumed, "../provenance.json"))["runs"]["0"]["resumed"]
    assert trained(resumed) == (weights := trained(whole))

    asked = len(server.seen)
    shutil.rmtree(tmp_path / "whole/results")
    shutil.rmtree(tmp_path / "whole/store/runs")
    assert trained(run(**keys, folder=tmp_path / "whole", offline=True)) == weights
    assert len(server.seen) == asked


def follower(env, seed, steps):
    """A trainer that learns nothing, and plays as its guide advises."""
    done = True
    for _ in range(steps):
        if done:
            _, info = env.reset()
        _, _, done, _, info = env.step(info["guidance"].argmax())
    return lambda seen: 0


@pytest.mark.parametrize("keys", [WORDS, {"picture": True, "questions": 60}], ids=KINDS)
def test_a_users_trainer_gets_the_students_advice(run, keys):
    result = run(**keys | ONLY_MODEL, trainer=follower)
    earned = result.curves.groupby("arm")["return"].mean()
    assert earned["model"] > 0.5 > 0.1 > earned["unguided"]


def test_a_guided_environment_has_a_student_too(served, server):
    server.answer = targets.answer
    env = guiderail.GuidedEnv(targets.Targets(), **targets.KEYS | WORDS, model=served, steps=100)
    advised = [env.reset(seed=seed) for seed in range(100)]
    right = [targets.NAMES[info["guidance"].argmax()] == targets.rule(o) for o, info in advised]
    assert sum(right) > 90
    assert len(server.seen) == 60


@pytest.mark.parametrize("mechanism", ["prior", "takeover", "preferences"])
def test_questions_that_training_meets_first_are_marked(run, server, tmp_path, mechanism):
    def rounded(seen):
        return seen[:2].round(1)

    keys = {"describe": lambda o: targets.describe(rounded(o)), "samples": 20}
    keys |= {"rule": lambda o: targets.rule(rounded(o)), "progress": targets.progress}
    keys |= {"form": "simple"} if mechanism == "preferences" else {}
    result = run(**keys | ONLY_MODEL, mechanism=mechanism, folder=tmp_path)
    assert len(server.seen) > 60
    page = result.report.read_text().lower()
    assert "right</option>" in page
    assert "unmarked</option>" not in page
