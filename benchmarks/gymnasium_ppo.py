"""Steps of PPO a CPU-second, beside Stable-Baselines3 and Rejax, and with a model's guidance.

Every side has the study's default settings and the same layers, and is timed once it has compiled.
The sides take turns, and a ratio is the median over the turns, so a busy machine slows all alike.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from peers import installed

TURNS = 5
MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"  # its answers are known before any clock starts
REJAX = "rejax==0.1.3"
HERE = Path(__file__).stem
TASKS = {  # the environment, the user's functions, and the steps of a turn
    "cartpole": ("CartPole-v1", {"describe": f"{HERE}:describe_pole"}, 102_400),
    "minigrid": (
        "minigrid:MiniGrid-DoorKey-5x5-v0",
        {"describe": "guiderail.envs.minigrid:describe"},
        20_480,
    ),
    "jax": (
        "gymnax:CartPole-v1",
        {"describe": f"{HERE}:describe_signs", "situation": f"{HERE}:signs"},
        204_800,
    ),
}

Side = Callable[[], float]  # one turn, which gives its CPU-seconds


def signs(observation: Any) -> Any:
    return observation[2] > 0, observation[3] > 0


def describe_signs(situation: Any) -> str:
    lean, swing = ("right" if sign else "left" for sign in situation)
    return f"The pole leans {lean} and swings {swing}."


def describe_pole(observation: Any) -> str:
    return describe_signs(signs(observation))


def timed(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def ours(env: Any, defaults: dict[str, Any], steps: int, prior: Any = None) -> Side:
    from guiderail import rl
    from guiderail.guidance import random_episodes

    survey = rl.Survey(env)
    for _ in random_episodes(env, 2000, named=False):
        survey.look()
    settings = rl.PpoSettings(**defaults["ppo"])
    keys = {"network": rl.MlpSettings(**defaults["network"]), "scales": survey.scales()}

    def train() -> None:
        with tempfile.TemporaryDirectory() as folder:
            place = SimpleNamespace(seed=0, checkpoints=Path(folder), events=Path(folder, "events"))
            rl.learn(place, env, steps=steps, settings=settings, prior=prior, **keys)

    return partial(timed, train)


def models_prior(env: Any, words: dict[str, str], defaults: dict[str, Any]) -> Any:
    """As a model arm has it. The first turn asks about each description that the others meet."""
    import guiderail
    from guiderail.envs.adapters.reader import Reader
    from guiderail.envs.adapters.spec import Words
    from guiderail.envs.situations import Situations
    from guiderail.guidance import MechanismKeys, Problem
    from guiderail.guidance.mechanism import mechanism_named
    from guiderail.io.shipped import shipped

    reader = Reader(Words(rule=None, **words), env.names)
    problem = Problem(
        instruction="Get the highest return.",
        actions=env.names,
        skills=(),
        goals=(),
        keys=MechanismKeys(prior=defaults["prior"]),
        prompt=shipped(Path(defaults["prompt"])),
        model=guiderail.get_model(MODEL),
        embedded=True,
        get_env=lambda: env,
        get_reader=lambda: reader,
        get_situations=lambda: Situations.met(env, reader, 200),
    )
    mechanism = mechanism_named("prior")(problem)
    return mechanism.prior(mechanism.ask(), mechanism.strength, 0)


def stepping(id: str, steps: int) -> Side:
    """The environment alone, with random actions."""
    import gymnasium

    env = gymnasium.make(id)
    actions = [env.action_space.sample() for _ in range(steps)]

    def play() -> None:
        env.reset(seed=0)
        for action in actions:
            if any(env.step(action)[2:4]):
                env.reset()

    return partial(timed, play)


def stable_baselines(id: str, defaults: dict[str, Any], steps: int) -> Side:
    """On MiniGrid it has our layers for the image, and is spared those for the mission."""
    import torch
    from minigrid.wrappers import ImgObsWrapper
    from ppo_returns import their_ppo
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    class Cells(BaseFeaturesExtractor):
        def __init__(self, space: Any) -> None:
            super().__init__(space, 128)
            nn = torch.nn
            cells = nn.Linear(3 * 11, 16), nn.ReLU(), nn.Flatten()
            self.layers = nn.Sequential(
                *cells, nn.Linear(49 * 16, 128), nn.LayerNorm(128), nn.ReLU()
            )

        def forward(self, images: Any) -> Any:
            codes = torch.nn.functional.one_hot(images.permute(0, 2, 3, 1).long(), 11)
            return self.layers(codes.flatten(3).float())

    import gymnasium

    grid = id.startswith("minigrid")
    make = (lambda: ImgObsWrapper(gymnasium.make(id))) if grid else partial(gymnasium.make, id)
    network = {"features_extractor_class": Cells, "normalize_images": False} if grid else {}

    def train() -> None:
        their_ppo(defaults, make_vec_env(make, defaults["ppo"]["num_envs"]), 0, **network).learn(
            steps
        )

    return partial(timed, train)


def serve_rejax(defaults: dict[str, Any], steps: int) -> None:
    """In its own environment. It takes a turn for each line that it reads."""
    import jax
    from rejax import PPO

    ppo, network = defaults["ppo"], defaults["network"]
    layers = [network["width"]] * network["layers"]
    learner = PPO.create(
        env="CartPole-v1",
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": layers},
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
        learning_rate=float(ppo["lr"]),
        num_minibatches=ppo["minibatches"],
        num_epochs=ppo["epochs"],
        **{key: ppo[key] for key in ("num_envs", "num_steps", "gamma", "gae_lambda")},
    ).replace(eval_callback=lambda *_: None)
    train = jax.jit(learner.train)
    for _ in sys.stdin:
        print(timed(lambda: jax.block_until_ready(train(jax.random.PRNGKey(0)))), flush=True)


@contextmanager
def rejax(defaults: dict[str, Any], steps: int) -> Iterator[Side]:
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        installed(REJAX, f"gymnax=={metadata.version('gymnax')}") as python,
        subprocess.Popen(
            [python, __file__, "--rejax", json.dumps([defaults, steps])], **pipes
        ) as peer,
    ):

        def turn() -> float:
            print(file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        yield turn


def compare(task: str, steps: int, sides: dict[str, Side], peer_name: str) -> None:
    from guiderail.pipeline.cache.provenance import processor

    _, *turns = [{name: side() for name, side in sides.items()} for _ in range(1 + TURNS)]
    lines = {
        "": ("ours", "peer", peer_name),
        "/guided": ("guided", "ours", "our PPO with no guide"),
        "/stepping": ("ours", "stepping", "the environment alone"),
    }
    for suffix, (one, other, name) in lines.items():
        if other in sides:
            line = {
                "name": f"gymnasium_ppo/{task}{suffix}",
                "unit": "steps a CPU-second",
                "ours": round(steps / statistics.median(turn[one] for turn in turns)),
                "peer": round(steps / statistics.median(turn[other] for turn in turns)),
                "peer_name": name,
                "ratio": round(statistics.median(turn[other] / turn[one] for turn in turns), 2),
                "processor": processor(),
            }
            print(json.dumps(line), flush=True)


def main() -> None:
    if sys.argv[1:2] == ["--rejax"]:
        serve_rejax(*json.loads(sys.argv[2]))
        return
    from guiderail.pipeline.arithmetic import fix_arithmetic

    fix_arithmetic(threads=1)
    import yaml

    from guiderail.envs import CheckedEnv
    from guiderail.envs.adapters.spec import EnvSpec
    from guiderail.io.shipped import shipped
    from guiderail.pipeline.layout import STUDIES

    defaults = yaml.safe_load(shipped(STUDIES / "gymnasium.yaml").read_text())
    for task in sys.argv[1:] or TASKS:
        id, words, steps = TASKS[task]
        with CheckedEnv(EnvSpec(environment=id, actions=())) as env:
            guided = ours(env, defaults, steps, models_prior(env, words, defaults))
            sides = {"ours": ours(env, defaults, steps), "guided": guided}
            if env.jitted:
                with rejax(defaults, steps) as peer:
                    compare(task, steps, sides | {"peer": peer}, REJAX)
            else:
                peer = stable_baselines(id, defaults, steps)
                sides |= {"peer": peer, "stepping": stepping(id, steps)}
                compare(task, steps, sides, "Stable-Baselines3's PPO")


if __name__ == "__main__":
    main()
