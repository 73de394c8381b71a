"""`guiderail.GuidedEnv`: any mechanism as a Gymnasium wrapper."""

from collections.abc import Mapping
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import gymnasium

from guiderail.api.copies import SharedSteps, require_one_process
from guiderail.api.models import Account, StoredModel, get_model, plain_keys
from guiderail.api.running import with_defaults
from guiderail.api.user_code import Code
from guiderail.envs import Task
from guiderail.envs.adapters.environment import Environment
from guiderail.envs.adapters.spec import GIVEN
from guiderail.envs.adapters.user.user_code import giving
from guiderail.errors import GuiderailError
from guiderail.guidance.mechanism import Mechanism
from guiderail.report.terms import TWINS
from guiderail.rl.external.monitors import unmonitored
from guiderail.rl.external.trainer_env import TrainerEnv, Training
from guiderail.rl.interfaces import Guidance
from guiderail.studies.gymnasium.arm_settings import guiding_of
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.jobs.guidance import require_few_descriptions

CALLER = "guiderail.GuidedEnv"
ENVIRONMENT = f"{GIVEN}:env"
OF_RUN = ("environment", "tasks", "arms", "seeds", "trainer", "candidates", "ppo")  # keys


class _Seeded(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Once it is `given` a seed and options, its next reset takes those, and later ones none.

    From then on it also counts its steps, which are those of training.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], shared: SharedSteps) -> None:
        super().__init__(env)
        self.given: dict[str, Any] | None = None
        self.steps, self._shared = 0, shared

    def step(self, action: Any) -> Any:
        if self.given is not None:
            self.steps += 1
            self._shared.add()
        return self.env.step(action)

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        if self.given is None:
            return self.env.reset(seed=seed, options=options)
        given, self.given = self.given, {}
        return self.env.reset(**given)

    def close(self) -> None:
        """The user's environment is closed only by the user."""


class GuidedEnv(gymnasium.Wrapper[Any, Any, Any, Any]):
    """Your environment with a guide in it, for a training script of your own.

    It first plays `samples` random steps in `env`, which no monitor logs, and gets the guide's
    advice. Rewards are then shaped, so test with `guide="none"`. `guiderail.run` adds the controls
    and the verdict.

    Attributes:
        advice: The guide's, as data.
        review: Its `fidelity`, and its `text` for a reader.

    Args:
        env: A Gymnasium environment.
        mechanism: The name of one, or a subclass of `guiderail.guidance.Mechanism`.
        guide: `model`, `scripted`, `blind` or `scrambled`. With `none`, it only shows any `goals`.
        steps: Of training, in all copies together. A prior and a takeover fade over them.
        num_envs: How many copies share those steps. Copies in one process count each other's, so
            only those in processes of their own need it.
        gamma: Your learner's discount, which shaping must share.
        seed: Of the guide's chance, and of scrambling.
        model: A name, a dict of a model's keys, or what `get_model` returns.
        keys: As for `guiderail.run`, such as `instruction`, `describe`, `features` and `lambda_`.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        mechanism: str | type[Mechanism] = "prior",
        *,
        guide: Literal["model", "scripted", "blind", "scrambled", "none"] = "model",
        steps: int,
        num_envs: int | None = None,
        gamma: float = 0.99,
        seed: int = 0,
        model: str | Mapping[str, Any] | StoredModel | None = None,
        **keys: Any,
    ) -> None:
        if not isinstance(env, gymnasium.Env):
            raise GuiderailError(f"{CALLER}: env: should be a gymnasium.Env, but is {env!r:.60}")
        if num_envs is not None and not (isinstance(num_envs, Integral) and num_envs > 0):
            raise GuiderailError(
                f"{CALLER}: num_envs: should be 1 or more, but is {num_envs!r:.60}"
            )
        if guide in ("model", *TWINS) and not isinstance(model, StoredModel):
            model = get_model(**model) if isinstance(model, Mapping) else get_model(model)
        asked = model if isinstance(model, StoredModel) else None
        code = Code()
        keys = code.named_in(keys | {"mechanism": mechanism, "steps": steps})
        super().__init__(env)
        with giving(code.functions):
            config = _config(keys, gamma, guide, asked)
            *_, listed = config.arms_to_run.values()
            self._num_envs = num_envs
            self._shared = SharedSteps((type(env.unwrapped), guide, listed.mechanism, steps))
            self._seeded = _Seeded(env, self._shared)
            spec = config.task_of(listed).model_copy(update={"environment": self._env})
            guidance, unit, self.advice, self.review = Guidance(), 1.0, {}, None
            task = Task.of(spec)
            with unmonitored(self._seeded):
                if guiding := guiding_of(config, listed):
                    task = guiding.advice.task(spec, config.samples)
                    given = {"strength": guiding.strength, "prompt": guiding.advice.prompt}
                    calibration = config.calibration_of(listed)
                    arm = guiding.advice.arm(model=asked, calibration=calibration, **given)
                    unit, own = task.scales.value, arm.mechanism_on(task, gamma=gamma)
                    if guide != "scripted":
                        require_few_descriptions(own, steps, config.max_descriptions)
                    self.advice = arm.advise(own, seed)
                    self.review = own.review(self.advice, seed)
                    guidance = replace(arm, advice=self.advice).guidance(own, seed)
            self._environment = task.env
        self._fades = guidance.fades or guidance.kl_weight(0) != guidance.kl_weight(1)
        self._training = Training(guidance, seed, steps, unit, ExitStack(), keeps=False)
        self._training.pays_prior = config.guidance_in == "reward"
        self._lend(self._environment)

    def _env(self) -> _Seeded:
        return self._seeded

    def _lend(self, environment: Environment) -> None:
        self._lent = TrainerEnv(self._training, environment, self)
        self.observation_space = self._lent.observation_space
        self.action_space = self._lent.action_space

    def steps_of_all(self) -> int:
        """The steps of training so far, in all copies together."""
        return self._num_envs * self._seeded.steps if self._num_envs else self._shared.total

    def __reduce__(self) -> Any:
        raise GuiderailError(
            f"{CALLER}: it cannot be copied. Use `spawn` in this process. For other processes, "
            "make it in the function that each of them calls, and give it `num_envs`"
        )

    def spawn(self, env: gymnasium.Env[Any, Any]) -> Self:
        """Wrap a new copy with the same advice, for a vector environment in this process."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        gymnasium.Wrapper.__init__(other, env)
        other._seeded, environment = _Seeded(env, self._shared), copy(self._environment)
        environment.spec = environment.spec.model_copy(update={"environment": other._env})
        other._lend(environment)
        return other

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """After a hand-over it goes on with the same episode, unless given a seed or options."""
        if self._fades and not self._num_envs:
            require_one_process(CALLER)
        self._seeded.given = {"seed": seed, "options": options}
        if self._lent.paused and (seed is not None or options):
            self._lent.abandon()
        return self._lent.reset()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """A guide that takes over ends the learner's episode as a time limit would."""
        return self._lent.step(action)

    def action_masks(self) -> Any:
        """Which actions are legal now."""
        return self._lent.action_masks()


def _config(
    keys: dict[str, Any], gamma: float, guide: str, model: StoredModel | None
) -> GymnasiumConfig:
    for key in (key for key in OF_RUN if key in keys):
        raise GuiderailError(f"{CALLER}: {key}: is only for `guiderail.run`")
    documents, data = with_defaults(plain_keys(keys | {"ppo": {"gamma": gamma}}, CALLER), CALLER)
    arms = {"model": {"guide": "model"}} if guide in TWINS else {}
    data |= {"environment": ENVIRONMENT, "arms": arms | {"own": {"guide": guide}}, "figures": {}}
    data |= {"model": [model.config]} if model else {}
    account = model.account if model else Account.of(None)
    context: dict[str, Any] = account.context(account.store) | {"from_python": True}
    config = documents.validate(GymnasiumConfig, data, (), **context)
    if "own" not in (variant.listed for variant in config.variants.values()):
        raise GuiderailError(f"{CALLER}: guide: `blind` is only for a prior or a takeover")
    if config.sweep_figures:
        raise GuiderailError(f"{CALLER}: a list of values to compare is only for `guiderail.run`")
    return config
