"""`guiderail.GuidedEnv`: any mechanism as a Gymnasium wrapper."""

import json
from collections.abc import Mapping
from contextlib import ExitStack
from numbers import Integral
from typing import Any, Literal, Self

import gymnasium

from guiderail.api.copies import SharedSteps, require_one_process
from guiderail.api.models import Account, StoredModel, get_model, plain_keys
from guiderail.api.running import with_defaults
from guiderail.api.user_code import Code
from guiderail.envs.adapters.checked import CheckedEnv
from guiderail.envs.adapters.reader import Reader
from guiderail.envs.adapters.spec import GIVEN
from guiderail.envs.adapters.user_code import giving
from guiderail.errors import GuiderailError
from guiderail.guidance.mechanism import Mechanism
from guiderail.report.terms import TWINS
from guiderail.rl.monitors import unmonitored
from guiderail.rl.outside import LentEnv, Training
from guiderail.studies.gymnasium.advising import as_control, guidance_by, mechanism_of
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.datasets import situations, survey
from guiderail.studies.gymnasium.guidance import require_few_descriptions
from guiderail.studies.gymnasium.guiding import guiding_of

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
        self._code = Code()
        keys = self._code.named_in(keys | {"mechanism": mechanism, "steps": steps})
        with giving(self._code.functions), ExitStack() as stack:
            config = _config(keys, gamma, guide, asked)
            *_, arm = config.arms_to_run.values()
            self._spec = config.task_of(arm)
            kind = type(env.unwrapped), guide, arm.mechanism, steps
            self._num_envs, self._shared = num_envs, SharedSteps(kind)
            checked = self._wrap(env)
            stack.enter_context(unmonitored(self._seeded))
            scale = survey(checked, config.sampling, config.samples)[0].value
            prior, coaching, self.advice, self.review = None, None, {}, None
            if guiding := guiding_of(config, arm):
                met = situations(checked, config.sampling, config.samples)
                reader = Reader(guiding.advice.words, self._spec.actions)
                own = mechanism_of(
                    guiding,
                    asked,
                    self._spec.actions,
                    config.calibration_of(arm),
                    goals=tuple(self._spec.goals),
                    get_env=lambda: checked,
                    get_reader=lambda: reader,
                    get_situations=lambda: met,
                    samples=config.samples,
                )
                if asked and guide != "scripted":
                    require_few_descriptions(own, steps, config.max_descriptions)
                advice = own.scripted() if guide == "scripted" else own.ask()
                advice = as_control(own, advice, arm.twin, seed) if arm.twin else advice
                self.advice = json.loads(json.dumps(advice))  # as a study's runs would read it
                self.review = own.review(self.advice, seed)
                prior, coaching = guidance_by(own, self.advice, guiding.strength, seed)
        pays_prior = config.guidance_in == "reward"
        fading_help = (
            guiding and coaching and coaching.takes_over and guiding.advice.keys.when == "start"
        )
        self._fades = bool(fading_help or (prior and prior.kl_weight and prior.decay))
        if not guiding:
            scale = 1.0  # a test needs the environment's own rewards
        self._training = Training(
            checked,
            seed,
            steps,
            prior,
            scale,
            ExitStack(),
            coaching,
            keeps=False,
            pays_prior=pays_prior,
        )
        self._lend(checked)

    def _wrap(self, env: gymnasium.Env[Any, Any]) -> CheckedEnv:
        super().__init__(env)
        self._seeded = _Seeded(env, self._shared)
        with giving({**self._code.functions, ("environment", ENVIRONMENT): lambda: self._seeded}):
            return CheckedEnv(self._spec)

    def _lend(self, checked: CheckedEnv) -> None:
        self._lent = LentEnv(self._training, checked, self)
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
        """Wrap another copy with the same advice, for a vector environment in this process.

        Args:
            env: A new one of the same kind.
        """
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        other._lend(other._wrap(env))
        return other

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        """After a hand-over it goes on with the same episode, unless it gets a seed or options.

        Args:
            seed: For `env`.
            options: For `env` too.
        """
        if self._fades and not self._num_envs:
            require_one_process(CALLER)
        self._seeded.given = {"seed": seed, "options": options}
        if self._lent.paused and (seed is not None or options):
            self._lent.abandon()
        return self._lent.reset()

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """A guide that takes over ends the learner's episode as a time limit would.

        Args:
            action: The learner's.
        """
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
    context: dict[str, Any] = account.context(account.store) | {"fingerprints": {}}
    config = documents.validate(GymnasiumConfig, data, (), **context)
    if "own" not in (variant.listed for variant in config.variants.values()):
        raise GuiderailError(f"{CALLER}: guide: `blind` is only for a prior or a takeover")
    if config.sweep_figures:
        raise GuiderailError(f"{CALLER}: a list of values to compare is only for `guiderail.run`")
    return config
