"""Results state only what the build was able to be told."""

import json
from itertools import count

import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.config import load_experiment
from guiderail.studies.wildfire.stages import STUDY
from support import unity_stand_in
from support.unity_stand_in import KEYS

RENAMED = [key.replace("difficulty", "terrain_elevation_id") for key in KEYS]
BUILDS = count()


@pytest.fixture
def configured(planning, tmp_path):
    def config(build_keys, unity=None, **keys):
        program = unity_stand_in.install(tmp_path / f"build{next(BUILDS)}", build_keys)
        keys |= {"backends": "unity", "unity": {"build": str(program)} | (unity or {})}
        planning.experiment(json.dumps({"extends": "smoke", "studies": {"wildfire": keys}}))
        return load_experiment("mine").studies["wildfire"][1]

    return config


@pytest.mark.parametrize(
    ("build_keys", "keys", "message"),
    [
        (
            RENAMED,
            {"levels": [1, 2]},
            "levels: .* reads `difficulty`.* have: terrain_elevation_id$",
        ),
        ([*RENAMED, "difficulty"], {"levels": 2}, "levels: .* reads `difficulty`"),
        ([*KEYS[:3], "difficulty of it", *KEYS[4:]], {"levels": 2}, "levels: .* Keep to 1,"),
        ((), {"levels": 10}, "levels: the Unity build does not confirm"),
        (KEYS[:2] + KEYS[3:], {"tasks": 3}, "tasks: .* reads `task`"),
        (KEYS[:9], {}, "rewards: .* reads `ext_fire_reward`.* Keep to `rewards: document`"),
        (
            KEYS,
            {"random_village": True, "arms": {"model": None, "scrambled": None}},
            "random_village: .* reads `random_village_location`",
        ),
        (
            RENAMED,
            {"unity": {"renamed": {"difficulty": "terrain_elevation"}}},
            "renamed.difficulty: the build has no such key; did you mean 'terrain_elevation_id'",
        ),
        (KEYS, {"unity": {"renamed": {"dificulty": "x"}}}, "did you mean 'difficulty'"),
        (KEYS, {"unity": {"parameters": {"difficulty": 4}}}, "difficulty: .* set `levels` instead"),
        (RENAMED, {"unity": {"parameters": {"terrain_elevation_id": 4}}}, "set `levels` instead"),
    ],
)
def test_what_a_build_would_ignore_is_refused(configured, build_keys, keys, message):
    with pytest.raises(GuiderailError, match=message):
        configured(build_keys, **keys)


def test_a_renamed_key_is_sent_with_each_level(configured):
    unity = {"renamed": {"difficulty": "terrain_elevation_id"}}
    trained = (
        s for s in STUDY.stages(configured(RENAMED, unity, levels=[1, 7])) if s.kind == "train"
    )
    told = {
        (s.settings.scenario.level, *s.settings.scenario.unity.parameters.items()) for s in trained
    }
    assert told == {(level, ("terrain_elevation_id", level)) for level in (1, 7)}


def test_what_a_build_confirms_or_does_anyway_runs_and_a_doubt_is_a_warning(configured):
    assert not STUDY.warnings(configured(KEYS, levels=[1, 10], tasks=[0, 8], planes=[3, 6]))
    assert not STUDY.warnings(configured(RENAMED))
    assert STUDY.warnings(configured(KEYS, {"parameters": {"timescale": 4}})) == [
        "the Unity build has no key `timescale`, and ignores it"
    ]
    doubt = "the Unity build has no scripts to show that it reads `task`"
    assert doubt in STUDY.warnings(configured((), tasks=1))
