"""A key keeps working under the name that an earlier release gave it."""

import pytest

from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.config import load_experiment


def config(project, study, *layers):
    """Each layer is an experiment that extends the one before."""
    for at, keys in enumerate(layers):
        parent = f"layer{at - 1}" if at else "smoke"
        project.experiment(f"extends: {parent}\nstudies:\n  {study}:\n    {keys}", f"layer{at}")
    return load_experiment(f"layer{len(layers) - 1}").studies[study][1]


@pytest.mark.parametrize("first", ["worlds", "num_envs"])
@pytest.mark.parametrize("second", ["Worlds", "num_envs"])
def test_the_last_file_wins_under_either_name(here, first, second):
    found = config(here, "wildfire", f"ppo: {{{first}: 8, gae: 0.5}}", f"ppo: {{{second}: 16}}")
    assert (found.ppo.num_envs, found.ppo.gae_lambda) == (16, 0.5)
    layers = (
        f"arms: {{unguided: {{ppo: {{{key}: {n}}}}}}}" for key, n in ((first, 8), (second, 2))
    )
    found = config(here, "wildfire", *layers)
    assert found.learner(found.arms["unguided"])[1].num_envs == 2


def test_rounds_are_iterations_of_a_learner_and_steps_of_an_excavation(here):
    found = config(here, "excavation", "{rounds: 7, policy: {ppo: {rounds: 3, steps: 5}}}")
    assert (found.max_steps, found.policy.ppo.iterations, found.policy.ppo.num_steps) == (7, 3, 5)
    found = config(here, "hanabi", "{q: {rounds: 2, steps: 1}, warm_start: {rounds: 9}}")
    assert (found.q.iterations, found.q.steps, found.warm_start.iterations) == (2, 1, 9)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("ppo: {worlds: 5000}", r"layer0.yaml, line 4: .*ppo.worlds: should be less than"),
        ("ppo: {worlds: 8, num_envs: 8}", r"layer0.yaml, line 4: .* is another name for"),
    ],
)
def test_a_fault_is_shown_as_it_was_written(here, keys, message):
    with pytest.raises(GuiderailError, match=message):
        config(here, "wildfire", keys)
