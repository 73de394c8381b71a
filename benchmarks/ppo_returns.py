"""The test return of unguided PPO beside Stable-Baselines3's, at equal steps and settings."""

import json
import tempfile
from functools import partial
from typing import Any

import pandas as pd
import yaml

import guiderail
from guiderail.io.shipped import shipped
from guiderail.pipeline.arithmetic import fix_arithmetic
from guiderail.pipeline.cache.provenance import processor
from guiderail.pipeline.layout import STUDIES

SEEDS, STEPS = 5, 102_400
ACTIONS = {
    "CartPole-v1": ["left", "right"],
    "Acrobot-v1": ["back", "rest", "forth"],
    "Pendulum-v1": {"left": [-2], "right": [2]},
}


def their_ppo(defaults: dict[str, Any], envs: Any, seed: int, **policy: Any) -> Any:
    from stable_baselines3 import PPO

    ppo, network = defaults["ppo"], defaults["network"]
    return PPO(
        "MlpPolicy",
        envs,
        learning_rate=lambda left: float(ppo["lr"]) * min(1, left / ppo["lr_decay"]),
        n_steps=ppo["num_steps"],
        batch_size=ppo["num_envs"] * ppo["num_steps"] // ppo["minibatches"],
        n_epochs=ppo["epochs"],
        gamma=ppo["gamma"],
        gae_lambda=ppo["gae_lambda"],
        clip_range=ppo["clip"],
        ent_coef=ppo["entropy"],
        vf_coef=ppo["value_weight"],
        max_grad_norm=ppo["max_gradient_norm"],
        policy_kwargs={"net_arch": [network["width"]] * network["layers"], **policy},
        seed=seed,
    )


def peer(defaults: dict[str, Any], env: Any, seed: int, steps: int) -> Any:
    """With its own running normalisation, since ours scales inputs and rewards too."""
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    ppo = defaults["ppo"]
    envs = VecNormalize(make_vec_env(env.spawn, ppo["num_envs"]), gamma=ppo["gamma"])
    agent = their_ppo(defaults, envs, seed).learn(steps)
    return lambda seen: agent.predict(envs.normalize_obs(seen), deterministic=True)[0]


def main() -> None:
    fix_arithmetic(threads=1)
    defaults = yaml.safe_load(shipped(STUDIES / "gymnasium.yaml").read_text())
    for task, actions in ACTIONS.items():
        with tempfile.TemporaryDirectory() as folder:
            run = partial(
                guiderail.run,
                task,
                instruction="None.",
                actions=actions,
                describe=lambda _: "Anywhere.",
                arms={"scripted": None, "model": None, "scrambled": None},
                seeds=SEEDS,
                steps=STEPS,
                greedy=True,
                folder=folder,
                progress=False,
            )
            tests = {"ours": run().episodes, "peer": run(trainer=partial(peer, defaults)).episodes}
        table = pd.concat(
            rows[["seed", "episode", "return"]].assign(arm=arm) for arm, rows in tests.items()
        )
        (verdict,) = guiderail.compare(table, metric="return", baseline="peer").to_dict("records")
        ours, theirs = (rows["return"].mean() for rows in tests.values())
        line = {
            "name": f"ppo_returns/{task}",
            "unit": f"return after {STEPS:,} steps, over {SEEDS} seeds",
            "ours": round(ours, 1),
            "peer": round(theirs, 1),
            "peer_name": "Stable-Baselines3's PPO",
            "ratio": round(ours / theirs if theirs > 0 else theirs / ours, 2),
            **{key: verdict[key] for key in ("low", "high", "verdict")},
            "processor": processor(),
        }
        print(json.dumps(line), flush=True)


if __name__ == "__main__":
    main()
