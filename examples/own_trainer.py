"""Does a model's advice help Stable-Baselines3's PPO? It needs `pip install stable-baselines3`."""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import guiderail


def trainer(env, seed, steps):
    agent = PPO("MlpPolicy", make_vec_env(env.spawn, 8), n_steps=64, seed=seed).learn(steps)
    return lambda observation: agent.predict(observation, deterministic=True)[0]


def side(observation):
    return "right" if observation[2] + 0.5 * observation[3] > 0 else "left"


result = guiderail.run(
    "CartPole-v1",
    instruction="Keep the pole up: push the cart to the side that the pole is falling to.",
    actions=["push left", "push right"],
    describe=lambda observation: f"The pole is falling to the {side(observation)}.",
    rule=lambda observation: f"push {side(observation)}",
    trainer=trainer,
    steps=4096,
    folder="runs/pole",
)
print(result)
