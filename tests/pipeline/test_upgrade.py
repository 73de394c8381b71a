"""`guiderail upgrade` on config files, as users lay them out."""

from pathlib import Path

import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.upgrade import upgrade_project

STUDY, EXPERIMENT = "config/studies/gymnasium.yaml", "config/experiments/mine.yaml"


@pytest.fixture(autouse=True)
def _empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in (STUDY, EXPERIMENT):
        Path(name).parent.mkdir(parents=True)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        (STUDY, "a: 1  # é\nScramble: actions # old\n# mine\nb: 2", "a: 1  # é\n# mine\nb: 2"),
        (STUDY, "a: 1\r\nscramble: actions\r\nb: 2\r\n", "a: 1\r\nb: 2\r\n"),
        (STUDY, "\ufeffa: 1\nscramble: actions", "\ufeffa: 1\n"),
        (STUDY, "\ufeffscramble: actions\na: 1", "\ufeffa: 1"),
        (EXPERIMENT, "studies:\n  wildfire:\n    scramble: x\n", "studies:\n  wildfire:\n    {}\n"),
        (EXPERIMENT, "studies: {wildfire: {scramble: x, a: 1}}", "studies: {wildfire: {a: 1}}"),
        (EXPERIMENT, "studies: {wildfire: {a: 1, scramble: x}}", "studies: {wildfire: {a: 1}}"),
        (
            STUDY,
            "steps: 9\nppo:\n  Worlds: 4  # few\n  steps: 8\noptions: {ppo: {gae: 1}}\n",
            "steps: 9\nppo:\n  num_envs: 4  # few\n  num_steps: 8\noptions: {ppo: {gae: 1}}\n",
        ),
        (
            EXPERIMENT,
            "studies: {excavation: {rounds: 7, policy: {ppo: {<<: {rounds: 3}}}}}",
            "studies: {excavation: {max_steps: 7, policy: {ppo: {<<: {iterations: 3}}}}}",
        ),
        (
            EXPERIMENT,
            "studies: {hanabi: {q: {rounds: 2, steps: 1}}, toy: {rounds: 1}}",
            "studies: {hanabi: {q: {iterations: 2, steps: 1}}, toy: {rounds: 1}}",
        ),
        (EXPERIMENT, "studies: {gymnasium: {options: {scramble: 5}}}", None),
        (
            STUDY,
            "arms:\n  # mine\n  scrambled_a: {guide: scrambled, of: a}\n",
            "calibration: 0\nguides_alone: false\n"
            "arms:\n  # mine\n  blind_a: {guide: blind, of: a}\n"
            "  scrambled_a: {guide: scrambled, of: a}\n",
        ),
        (
            STUDY,
            "calibration: 1\narms: {scrambled: {guide: scrambled}}",
            "calibration: 1\nguides_alone: false\n"
            "arms: {blind: {guide: blind}, scrambled: {guide: scrambled}}",
        ),
        (
            STUDY,
            "calibration: 1\nguides_alone: true\narms:\n  unguided: {}\n  model: {}\n",
            "calibration: 1\nguides_alone: true\narms:\n  unguided: {}\n"
            "  novelty: {guide: none, novelty: 1}\n  model: {}\n",
        ),
    ],
)
def test_only_what_must_change_does(name, old, new):
    Path(name).write_bytes(old.encode())
    assert upgrade_project() == ([Path(name)] if new else [])
    assert Path(name).read_bytes().decode() == (new or old)
    assert upgrade_project() == []


@pytest.mark.parametrize(
    ("study", "keys", "message"),
    [
        ("wildfire", "ppo: {Worlds: 8}", "ppo.Worlds: is now `num_envs`"),
        ("excavation", "rounds: 8", "rounds: is now `max_steps`"),
        ("hanabi", "q: {rounds: 8}", "q.rounds: is now `iterations`"),
    ],
)
def test_an_old_key_names_the_command_which_mends_it(here, study, keys, message):
    here.experiment(f"extends: smoke\nstudies:\n  {study}:\n    {keys}")
    with pytest.raises(GuiderailError, match=f"line 4: .*{message}; `guiderail upgrade`"):
        load_experiment("mine")
    assert upgrade_project() == [Path(EXPERIMENT)]
    assert study in load_experiment("mine").studies


def test_a_broken_file_is_named_and_nothing_is_written():
    Path(STUDY).write_text("a: 1\nscramble: actions\n")
    Path(EXPERIMENT).write_text("studies: [")
    with pytest.raises(GuiderailError, match=r"mine\.yaml"):
        upgrade_project()
    assert "scramble" in Path(STUDY).read_text()
