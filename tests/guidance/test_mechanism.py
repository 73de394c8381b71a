"""What holds for every mechanism: it makes a sound Gymnasium environment, or names its fault."""

from functools import partial

import gymnasium
import pytest
from gymnasium.utils.env_checker import check_env

from guiderail.errors import GuiderailError
from support import hall
from support.scripted import LEFT, guided


@pytest.mark.parametrize("mechanism", ["prior", "subgoals", "preferences", "formula"])
def test_the_wrapper_passes_gymnasiums_checks_and_spawns_copies(mechanism):
    env = guided(mechanism)
    if mechanism != "prior":  # whose reward is centred on earlier steps
        with pytest.warns(UserWarning, match="unwrapped"):
            check_env(env, skip_render_check=True)
    vector = gymnasium.vector.SyncVectorEnv([lambda: env.spawn(hall.Hall())] * 3)
    obs, _ = vector.reset(seed=[5, 5, 1])
    assert obs[0].tolist() == obs[1].tolist() == env.reset(seed=5)[0].tolist()
    assert vector.step([LEFT] * 3)[1].shape == (3,)


@pytest.mark.parametrize(
    ("mechanism", "keys", "message"),
    [
        ("formula", {"formula": "1 / place"}, "not finite in random play"),
        ("formula", {"formula": "key - key"}, "constant in random play"),
        ("formula", {"formula": "plaice"}, "did you mean 'place'"),
        ("formula", {"features": lambda _: {"a b": 1}}, "cannot stand in a formula"),
        ("formula", {"features": lambda _: [1]}, "should return a dict"),
        ("formula", {"features": None}, "`mechanism: formula` needs it"),
        ("formula", {"when": "stuck"}, "no effect with `mechanism: formula`"),
        ("preferences", {"progress": lambda _: float("nan")}, "one finite number"),
        ("subgoals", {"plan": ["get the kye"]}, "did you mean 'get the key'"),
        ("subgoals", {"goals": {"get the key": hall.has_key}}, "at least two"),
        ("subgoals", {"goals": hall.GOALS | {"far": partial(hall.progress)}}, "true or false"),
        ("takeover", {"skills": {"left": hall.rule}}, "also the name of an action"),
        ("takeover", {"rule": None}, "needs the study's `rule`"),
        ("subgoal", {}, "did you mean 'subgoals'"),
        (dict, {}, "should be a subclass"),
        (["prior", "formula"], {}, "only for `guiderail.run`"),
        ("prior", {"ppo": {"gamma": 0.9}}, "ppo: is only for `guiderail.run`"),
    ],
)
def test_a_fault_is_named(mechanism, keys, message):
    with pytest.raises(GuiderailError, match=message):
        guided(mechanism, **keys)
