"""The study. Planning imports this module, so it names its jobs and does not import them."""

from functools import partial

from bandit_study.settings import Evaluation, Guidance, Training
from guiderail.rl import PpoSettings
from guiderail.study import (
    Count,
    Metric,
    NoisyArm,
    Stage,
    Study,
    StudyConfig,
    against_controls,
    curves_figure,
    guidance_stage,
    results_figure,
    train_and_evaluate,
)

SALES = Metric(name="sales", meaning="the share of customers who buy", primary=True)
PPO = PpoSettings(
    num_envs=16,
    num_steps=1,
    epochs=2,
    minibatches=1,
    gamma=0,
    gae_lambda=0,
    clip=0.2,
    lr=0.1,
    lr_decay=0,
    entropy=0,
    value_weight=0.5,
    normalise=False,
    max_gradient_norm=1,
    adam_epsilon=1e-8,
)


class BanditArm(NoisyArm):
    LACKS = ("blind", "file", "human")


class Config(StudyConfig[BanditArm]):
    customers: Count = 100  # in training
    kl_weight: float = 0.3


def guidance(config: Config, name: str) -> Stage:
    arm = config.arms_to_run[name]
    settings = Guidance(seeds=config.guidance_seeds(arm), noise=1 if arm.of else arm.noise)
    needs = {"model": guidance(config, arm.of)} if arm.of else {}
    return guidance_stage(config, name, f"bandit_study.guidance:{arm.guide}", settings, needs=needs)


def stages(config: Config) -> list[Stage]:
    listed = [results_figure(config, SALES), curves_figure(config, "customers", {"sales": "sales"})]
    for name, arm in config.arms_to_run.items():
        needs = {} if arm.guide == "none" else {"advice": guidance(config, name)}
        training = Training(
            seeds=config.seeds,
            iterations=-(-config.customers // PPO.batch_size),
            ppo=PPO,
            kl_weight=config.kl_weight if needs else 0,
        )
        stage, test = partial(Stage, name=name), Evaluation(seeds=config.seeds, arm=name)
        listed += train_and_evaluate(
            config,
            stage(kind="train", run="bandit_study.learning:train", settings=training, needs=needs),
            stage(kind="evaluate", run="bandit_study.learning:evaluate", settings=test),
        )
    return listed


STUDY = Study(
    title="Tool shop",
    config=Config,
    metrics=(SALES,),
    stages=stages,
    comparisons=partial(against_controls, metrics=(SALES,)),
    tables=("curves",),
    notes=lambda config: [f"PPO on {config.customers} customers a seed, then tested alone."],
)
