"""The stages of belief and search."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from guiderail.studies.hanabi.config import HanabiConfig
from guiderail.studies.hanabi.evaluation.search.settings import BeliefTraining, SearchTest, Sparta
from guiderail.study import Stage

HERE = "guiderail.studies.hanabi.evaluation.search"


class Trained(NamedTuple):
    """The stages that make an arm."""

    runs: Mapping[int, Stage]
    prior: Mapping[str, Stage]


def search_stages(config: HanabiConfig, arms: Mapping[str, Trained]) -> Iterator[Stage]:
    """A job for each seed, since one search can take hours."""
    search = config.search
    for searcher, partner in config.searches:
        adapting, learner = searcher != partner, config.learner_of(config.arms_to_run[partner])
        # An instructQ partner holds its prior in its checkpoint.
        prior = dict(arms[partner].prior) if adapting and learner == "ppo" else {}
        for seed in config.seeds[: config.design.looks[0]][: search.seeds]:
            belief = policy = arms[searcher].runs[seed]
            if seed != config.seeds[0] or not config.arms_to_run[searcher].pretrained_belief:
                belief = Stage(
                    kind="train",
                    name=f"{searcher}.belief.seed{seed}",
                    run=f"{HERE}.belief_training:run",
                    settings=BeliefTraining(seeds=(seed,), believing=config.belief),
                    needs={"policy": policy},
                )
                yield belief
            needs = {"policy": policy, "belief": belief, "partner": arms[partner].runs[seed]}
            experiment = "adaptation" if adapting else "self"
            yield Stage(
                kind="evaluate",
                name=f"{partner}.search_{experiment}.seed{seed}",
                run=f"{HERE}.trials:run",
                settings=SearchTest(
                    seeds=(seed,),
                    variant=config.variant,
                    experiment=experiment,
                    arm=searcher,
                    partner_arm=partner,
                    beta=config.ppo.beta if prior else 0,
                    sparta=Sparta(**search.model_dump(include=set(Sparta.model_fields))),
                    deals=search.deals,
                    belief_games=search.belief_games,
                ),
                needs=needs | prior,
            )
