"""A user's environment and functions, each as an object or by its name."""

from collections.abc import Callable
from typing import Any, ClassVar

from pydantic import Field

from guiderail.io.options import Options
from guiderail.io.settings import Settings

GIVEN = "__main__"  # the module in the name of a function that no module has under its name
# In `package:id`, these have ids of their own, which this function makes.
REGISTRIES = {
    "guiderail": "guiderail.envs.registry:make_jax",
    "gymnax": "gymnax:make",
    "craftax": "guiderail.envs.adapters.backends.craftax:make",
    "envpool": "guiderail.envs.adapters.backends.envpool:make",
}
MEASURES = ("stuck", "progress", "features")  # keys, each of a function of an observation

Code = str | Callable[..., Any]  # a function, or its name as `module:function`


def title_of(code: Code) -> str:
    """What messages call it."""
    return code if isinstance(code, str) else getattr(code, "__name__", type(code).__name__)


class EnvSpec(Settings):
    """A user's environment: Gymnasium's, a vector of them, PettingZoo's, gymnax's or a `JaxEnv`.

    Attributes:
        environment: An id, `module:Id-v0`, or a function that makes one.
        options: Keyword arguments for making it.
        max_episode_steps: A time limit, in place of its own.
        masks: Whether its action masks are obeyed.
        flatten: Whether images and texts are read as plain numbers.
        actions: A name for each action. With none, they go by their numbers.
        prototypes: What each name stands for, unless that is its number.
        goals: A test of the observation for each name. The policy sees which have been met.
    """

    # Steps of an episode, where no time limit is known. An Atari game ends itself at 27,000.
    LONGEST: ClassVar[int] = 30_000
    MAX_EPISODE: ClassVar[int] = 1_000_000  # a time limit this long is one in name only

    environment: Code
    options: Options = Field(default_factory=dict)
    max_episode_steps: int | None = None
    masks: bool = True
    flatten: bool = False
    actions: tuple[str, ...] = ()
    prototypes: tuple[Any, ...] | None = None
    goals: dict[str, Code] = Field(default_factory=dict)

    @staticmethod
    def name_of(environment: str) -> str:
        """What a task is called, unless the user names it."""
        module, _, name = environment.rpartition(":")
        return module.rpartition(".")[2] if name == "parallel_env" and module != GIVEN else name

    @property
    def title(self) -> str:
        """What messages call it."""
        return title_of(self.environment)

    @property
    def registry(self) -> str | None:
        """The function that takes its id, if that is not Gymnasium's."""
        package, _, id = self.title.partition(":")
        return REGISTRIES.get(package) if id not in ("", "make") else None


class Words(Settings):
    """The user's functions of an observation.

    Attributes:
        describe: Gives the situation in words.
        picture: Gives it as an image. `True` stands for what the environment renders.
        rule: Gives the action that a script would advise.
        situation: For `jit`. It gives a few whole numbers, which the other two then take.
        functions: Any of `stuck`, `progress` and `features`, by key.
        skills: By name. Each gives an action, or None when it has ended.
    """

    describe: Code = ""
    picture: bool | Code = False
    rule: Code | None = None
    situation: Code | None = None
    functions: dict[str, Code] = Field(default_factory=dict)
    skills: dict[str, Code] = Field(default_factory=dict)
