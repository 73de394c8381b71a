"""The test return of unguided PPO beside Stable-Baselines3's, at equal steps and settings."""

import tempfile
from functools import partial
from typing import Any

import pandas as pd
from harness import command_line, report

import guiderail
from guiderail import experiment
from guiderail.pipeline.arithmetic import fix_arithmetic

SEEDS, STEPS = 10, 102_400
ACTIONS = {
    "CartPole-v1": ["left", "right"],
    "Acrobot-v1": ["back", "rest", "forth"],
    "Pendulum-v1": {"left": [-2], "right": [2]},
}


def their_ppo(ours: Any, envs: Any, seed: int, kind: Any = None, **policy: Any) -> Any:
    """With the settings and the layers of our learner. Any other `kind` is recurrent."""
    from stable_baselines3 import PPO

    ppo, network = ours.ppo, ours.network
    return (kind or PPO)(
        "MlpLstmPolicy" if kind else "MlpPolicy",
        envs,
        learning_rate=lambda left: ppo.lr * min(1, left / ppo.lr_decay),
        n_steps=ppo.num_steps,
        batch_size=ppo.batch_size // ppo.minibatches,
        n_epochs=ppo.epochs,
        gamma=ppo.gamma,
        gae_lambda=ppo.gae_lambda,
        clip_range=ppo.clip,
        ent_coef=ppo.entropy,
        vf_coef=ppo.value_weight,
        max_grad_norm=ppo.max_gradient_norm,
        policy_kwargs={"net_arch": [network.width] * network.layers, **policy},
        seed=seed,
    )


def peer(env: Any, seed: int, steps: int) -> Any:
    """With its own running normalisation, since ours scales inputs and rewards too."""
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    ours = experiment.PPO.usual(steps)
    envs = VecNormalize(make_vec_env(env.spawn, ours.ppo.num_envs), gamma=ours.gamma)
    agent = their_ppo(ours, envs, seed).learn(steps)
    return lambda seen: agent.predict(envs.normalize_obs(seen), deterministic=True)[0]


def main() -> None:
    fix_arithmetic(threads=1)
    tiny = command_line(__doc__).parse_args().tiny
    seeds, steps, size = (2, 1024, {"samples": 100, "episodes": 2}) if tiny else (SEEDS, STEPS, {})
    for task, actions in list(ACTIONS.items())[: 1 if tiny else None]:
        with tempfile.TemporaryDirectory() as folder:
            run = partial(
                guiderail.run,
                task,
                instruction="None.",
                actions=actions,
                describe=lambda _: "Anywhere.",
                arms={"novelty": None, "model": None},
                seeds=seeds,
                steps=steps,
                greedy=True,
                folder=folder,
                progress=False,
                **size,
            )
            tests = {"ours": run().episodes, "peer": run(trainer=peer).episodes}
        table = pd.concat(
            rows[["seed", "episode", "return"]].assign(arm=arm) for arm, rows in tests.items()
        )
        (verdict,) = guiderail.compare(table, metric="return", baseline="peer").to_dict("records")
        ours, theirs = (rows["return"].mean() for rows in tests.values())
        report(
            f"ppo_returns/{task}",
            f"return after {steps:,} steps, over {seeds} seeds",
            *(ours, theirs, "Stable-Baselines3's PPO"),
            lower_is_better=theirs < 0,  # in size
            **{key: verdict[key] for key in ("low", "high", "verdict")},
        )


if __name__ == "__main__":
    main()
