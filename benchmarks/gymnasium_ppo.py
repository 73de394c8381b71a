"""Steps of PPO a CPU-second, beside Stable-Baselines3 and Rejax, and under each mechanism.

Every side has the study's default settings and the same layers, and is timed once it has compiled.
The sides take turns and each gives its median, so a busy machine slows all alike.
"""

import json
import subprocess
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib import metadata
from statistics import median
from typing import Any

import numpy as np
from harness import command_line, report, scratch_run
from peers import installed

REJAX, SB3 = "rejax==0.1.3", "Stable-Baselines3's PPO"
UNIT = "steps a CPU-second"
DOOR_KEY, CRAFTAX = "MiniGrid-DoorKey-5x5-v0", "Craftax-Classic-Symbolic-v1"
MEMORY = "MiniGrid-MemoryS9-v0"

Side = Callable[[int], float]  # from the steps of a turn, to its CPU-seconds


def timed(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def speeds(sides: dict[str, Side], steps: int, tiny: bool) -> dict[str, float]:
    """Of six turns, the first does not count. It compiles, and gets the answers."""
    steps, turns = (1024, 1) if tiny else (steps, 6)
    rows = [{name: side(steps) for name, side in sides.items()} for _ in range(turns)]
    return {name: steps / median(row[name] for row in rows[-5:]) for name in sides}


def ours(task: Any, arm: Any = None, **network: Any) -> Side:
    """All of training: checkpoints, TensorBoard, the curve, and the episodes that finish it."""
    from guiderail.experiment import PPO
    from guiderail.guidance.novelty import Novelty
    from guiderail.rl.interfaces import UNGUIDED

    guidance = Novelty(task, arm.novelty) if arm and arm.novelty else UNGUIDED
    if arm and arm.guide != "none":
        guidance = arm.guidance(arm.mechanism_on(task, gamma=0.99), 0)

    def turn(steps: int) -> float:
        learner = PPO.usual(steps, network)
        with scratch_run() as run:
            return timed(partial(learner.train, task, guidance, run))

    return turn


def our_task(environment: str, tiny: bool, **keys: Any) -> Any:
    from guiderail.envs import Task

    return Task(environment=environment, samples=100 if tiny else 5000, **keys)


def stable_baselines(make: Callable[[int], Any], **network: Any) -> Side:
    from ppo_returns import their_ppo

    from guiderail.experiment import PPO

    def turn(steps: int) -> float:
        usual = PPO.usual(steps)
        return timed(lambda: their_ppo(usual, make(usual.ppo.num_envs), 0, **network).learn(steps))

    return turn


def cartpole(tiny: bool) -> None:
    from stable_baselines3.common.env_util import make_vec_env

    peer = stable_baselines(partial(make_vec_env, "CartPole-v1"))
    found = speeds({"ours": ours(our_task("CartPole-v1", tiny)), "peer": peer}, 102_400, tiny)
    report("gymnasium_ppo/cartpole", UNIT, found["ours"], found["peer"], SB3)


def minigrid(tiny: bool) -> None:
    """Stable-Baselines3 has our layers for the image, and is spared those for the mission."""
    import gymnasium
    from minigrid.wrappers import ImgObsWrapper
    from sb3_minigrid import Cells, PoolOfImages
    from stable_baselines3.common.env_util import make_vec_env

    network = {"features_extractor_class": Cells, "normalize_images": False}
    python = partial(make_vec_env, lambda: ImgObsWrapper(gymnasium.make(DOOR_KEY)))
    sides = {
        "ours on EnvPool": ours(our_task(f"envpool:{DOOR_KEY}", tiny)),
        "ours on Python": ours(our_task(f"minigrid:{DOOR_KEY}", tiny)),
        "peer on EnvPool": stable_baselines(partial(PoolOfImages, DOOR_KEY), **network),
        "peer on Python": stable_baselines(python, **network),
    }
    found = speeds(sides, 51_200, tiny)
    for name, own, other in (
        ("doorkey", "EnvPool", "Python"),
        ("doorkey/both_on_envpool", "EnvPool", "EnvPool"),
        ("doorkey/both_in_python", "Python", "Python"),
    ):
        pair = found[f"ours on {own}"], found[f"peer on {other}"]
        report(f"gymnasium_ppo/{name}", UNIT, *pair, f"{SB3}, on {other}'s MiniGrid")


def memory(tiny: bool) -> None:
    """The peer has one LSTM as wide as our GRU, which its actor and critic share."""
    from sb3_contrib import RecurrentPPO
    from sb3_minigrid import Cells, PoolOfImages
    from stable_baselines3.common.env_util import make_vec_env

    recurrent = {"kind": RecurrentPPO, "lstm_hidden_size": 64}
    recurrent |= {"shared_lstm": True, "enable_critic_lstm": False}
    cells = {"features_extractor_class": Cells, "normalize_images": False}
    for name, environment, make, layers in (
        ("memory_s9", f"envpool:{MEMORY}", partial(PoolOfImages, MEMORY), cells),
        ("cartpole", "CartPole-v1", partial(make_vec_env, "CartPole-v1"), {}),
    ):
        sides = {
            "ours": ours(our_task(environment, tiny), memory=True),
            "peer": stable_baselines(make, **recurrent, **layers),
        }
        found = speeds(sides, 10_240, tiny).values()
        report(f"gymnasium_ppo/recurrent/{name}", UNIT, *found, "sb3-contrib's RecurrentPPO")


def serve_rejax(ppo: dict[str, Any], layers: list[int], steps: int) -> None:
    """In its own environment. It takes a turn for each line that it reads."""
    import jax
    from rejax import PPO

    learner = PPO.create(
        env="CartPole-v1",
        agent_kwargs={"activation": "tanh", "hidden_layer_sizes": layers},
        total_timesteps=steps,
        eval_freq=steps,
        skip_initial_evaluation=True,
        learning_rate=ppo["lr"],
        num_minibatches=ppo["minibatches"],
        num_epochs=ppo["epochs"],
        **{key: ppo[key] for key in ("num_envs", "num_steps", "gamma", "gae_lambda")},
    ).replace(eval_callback=lambda *_: None)
    train = jax.jit(learner.train)
    for _ in sys.stdin:
        print(timed(lambda: jax.block_until_ready(train(jax.random.PRNGKey(0)))), flush=True)


@contextmanager
def rejax(steps: int) -> Iterator[Side]:
    from guiderail.experiment import PPO

    usual = PPO.usual(steps)
    given = json.dumps(
        [usual.ppo.model_dump(), [usual.network.width] * usual.network.layers, steps]
    )
    pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        installed(REJAX, f"gymnax=={metadata.version('gymnax')}") as python,
        subprocess.Popen([python, __file__, "--serve-rejax", given], **pipes) as peer,
    ):

        def turn(_: int) -> float:
            print(file=peer.stdin, flush=True)
            return float(peer.stdout.readline())

        yield turn


def in_jax(tiny: bool) -> None:
    sides, steps = {"ours": ours(our_task("gymnax:CartPole-v1", tiny))}, 409_600
    if tiny:
        found = speeds(sides, steps, tiny)
    else:
        with rejax(steps) as peer:
            found = speeds(sides | {"peer": peer}, steps, tiny)
    report("gymnasium_ppo/jax", UNIT, found["ours"], found.get("peer"), REJAX)


def bare(id: str, num_envs: int) -> Side:
    """Craftax alone, with random actions and no resets. Its observations are computed."""
    import jax
    from craftax.craftax_env import make_craftax_env_from_name

    env = make_craftax_env_from_name(id, auto_reset=False)
    start = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(0), num_envs))[1]

    def step(state: Any, key: Any) -> Any:
        actions = jax.random.randint(key, (num_envs,), 0, env.num_actions)
        obs, state, *_ = jax.vmap(env.step)(jax.random.split(key, num_envs), state, actions)
        return state, obs

    play = jax.jit(lambda: jax.lax.scan(step, start, jax.random.split(jax.random.key(1), 64)))

    def turn(steps: int) -> float:
        return timed(
            lambda: [jax.block_until_ready(play()) for _ in range(steps // 64 // num_envs)]
        )

    return turn


def craftax(tiny: bool) -> None:
    if tiny:  # compiling it alone takes minutes
        return
    sides = {"ours": ours(our_task(f"craftax:{CRAFTAX}", tiny)), "peer": bare(CRAFTAX, 16)}
    found = speeds(sides, 102_400, tiny)
    report("gymnasium_ppo/craftax", UNIT, found["ours"], found["peer"], "the environment alone")


class HashModel:
    """A stand-in for a language model. Its answers are arbitrary, and cost no time."""

    def choose(self, questions: Any) -> list[Any]:
        from guiderail.study import Scores

        randoms = (np.random.default_rng(zlib.crc32(repr(q).encode())) for q in questions)
        draws = (r.dirichlet([9] * len(q.choices)) for r, q in zip(randoms, questions, strict=True))
        return [Scores(tuple(draw)) for draw in draws]


class UsersTime:
    """The time in the user's own functions, by calling them again as a turn called them."""

    def __init__(self) -> None:
        self._calls: list[tuple[Callable[[Any], Any], Any]] = []

    def noting(self, function: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def noted(obs: Any) -> Any:
            self._calls.append((noted, obs))
            return function(obs)

        return noted

    def without(self, side: Side) -> Side:
        def turn(steps: int) -> float:
            self._calls = []
            seconds = side(steps)
            calls, self._calls = self._calls, []
            return seconds - timed(lambda: [noted(obs) for noted, obs in calls])

        return turn


def signs(obs: Any) -> Any:
    return obs[2] > 0, obs[3] > 0


def describe_signs(situation: Any) -> str:
    lean, swing = ("right" if sign else "left" for sign in situation)
    return f"The pole leans {lean} and swings {swing}."


def mechanisms(environment: str, tiny: bool) -> None:
    """On CartPole, whose steps are so cheap that guidance weighs most."""
    from guiderail.experiment import Arm

    jitted, clock = environment.startswith("gymnax"), UsersTime()
    own = (lambda function: function) if jitted else clock.noting
    words: dict[str, Any] = {"instruction": "Balance the pole.", "actions": ["left", "right"]}
    words |= {"features": own(lambda obs: {"lean": abs(obs[2]), "drift": abs(obs[0])})}
    if jitted:
        words |= {"situation": signs, "describe": describe_signs}
    else:
        words |= {"describe": own(lambda obs: describe_signs(signs(obs)))}
    goals = {"go right": own(lambda obs: obs[0] > 0.1), "go left": own(lambda obs: obs[0] < -0.1)}
    task, model = our_task(environment, tiny, **words), HashModel()
    guided = {
        "prior": ours(task, Arm("model", "prior", model=model)),
        "takeover": ours(task, Arm("model", "takeover", model=model)),
        "subgoals": ours(
            our_task(environment, tiny, **words, goals=goals),
            Arm("scripted", "subgoals", {"plan": list(goals)}),
        ),
        "preferences": ours(task, Arm("model", "preferences", {"form": "simple"}, model)),
        "formula": ours(task, Arm("scripted", "formula", {"formula": "-lean - 0.1 * drift"})),
    }
    guided["novelty"] = ours(task, Arm(novelty=1))
    sides = guided if jitted else {name: clock.without(side) for name, side in guided.items()}
    found = speeds(sides | {"unguided": ours(task)}, 409_600 if jitted else 102_400, tiny)
    for name in guided:
        line = f"gymnasium_ppo/{'jax' if jitted else 'cartpole'}/{name}"
        report(line, UNIT, found[name], found["unguided"], "our PPO with no guide")


PARTS: dict[str, Callable[[bool], None]] = {
    "minigrid": minigrid,
    "cartpole": cartpole,
    "memory": memory,
    "jax": in_jax,
    "mechanisms": partial(mechanisms, "CartPole-v1"),
    "jax_mechanisms": partial(mechanisms, "gymnax:CartPole-v1"),
    "craftax": craftax,
}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    parser.add_argument("--serve-rejax", type=json.loads, help="for the peer's own process")
    given = parser.parse_args()
    if given.serve_rejax:
        serve_rejax(*given.serve_rejax)
        return
    from guiderail.pipeline.arithmetic import fix_arithmetic

    fix_arithmetic(threads=1)
    for part in given.parts or PARTS:
        PARTS[part](given.tiny)


if __name__ == "__main__":
    main()
