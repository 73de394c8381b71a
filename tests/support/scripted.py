"""A scripted guide's mechanism in the hall, with no experiment round it."""

from guiderail.envs import CheckedEnv
from guiderail.envs.adapters.reader import Reader
from guiderail.envs.adapters.spec import EnvSpec, Words
from guiderail.envs.situations import Situations
from guiderail.guidance import MechanismKeys, PriorSmoothing, Problem
from guiderail.guidance.mechanism import mechanism_named
from support import hall

ACTIONS = ("left", "right")
SAMPLES = 600
GOALS = {goal: f"support.hall:{test.__name__}" for goal, test in hall.GOALS.items()}
MEASURES = {name: f"support.hall:{name}" for name in ("progress", "features")}
WORDS = Words(describe="support.hall:describe", rule="support.hall:rule", functions=MEASURES)


def checked_hall(environment="support.hall:Hall", **keys):
    return CheckedEnv(EnvSpec(environment=environment, actions=ACTIONS, **keys))


def mechanism_in(env, name, **keys):
    reader = Reader(WORDS, ACTIONS)
    usual = {"plan": hall.PLAN, "formula": hall.FORMULA, "prior": PriorSmoothing(temperature=1, floor=0.1)}
    problem = Problem(
        instruction="",
        actions=ACTIONS,
        skills=(),
        goals=tuple(env.spec.goals),
        keys=MechanismKeys(**usual | keys),
        prompt=None,
        model=None,
        get_env=lambda: env,
        get_reader=lambda: reader,
        get_situations=lambda: Situations.met(env, reader, SAMPLES),
        samples=SAMPLES,
        gamma=0.9,
    )
    return mechanism_named(name)(problem)
