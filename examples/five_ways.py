"""Which way of guiding helps Stable-Baselines3's PPO? It needs `pip install stable-baselines3`."""

from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import guiderail
from guiderail.envs import mountain_car as car


def trainer(env, seed, steps):
    agent = PPO("MlpPolicy", make_vec_env(env.spawn, 8), n_steps=64, seed=seed).learn(steps)
    return lambda observation: agent.predict(observation)[0]


result = guiderail.run(
    "MountainCarContinuous-v0",
    mechanism=["prior", "takeover", "subgoals", "preferences", "formula"],
    instruction="Reach the flag. Gain speed and height: push the way that the car is rolling.",
    actions={"push left": [-1], "push right": [1]},
    describe=car.describe,
    goals=car.GOALS,
    features=car.features,
    rule=car.rule,  # this and the next three are the scripted guides
    plan=car.PLAN,
    progress=car.progress,
    formula=car.FORMULA,
    trainer=trainer,
    folder="runs/car",
)
print(result)
