"""The evaluate stage of search: the same deals, played with it and without."""

from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from guiderail.envs.hanabi import rules
from guiderail.envs.hanabi.rules import MOVER, WAITER, State
from guiderail.envs.hanabi.variants import VARIANTS, Variant
from guiderail.rl import loop
from guiderail.rl.loop import Scalars
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.search import belief, belief_training
from guiderail.studies.hanabi.evaluation.search.settings import SearchTest
from guiderail.studies.hanabi.evaluation.search.sparta import Searcher
from guiderail.studies.hanabi.guidance.prior_file import load_prior
from guiderail.studies.hanabi.learning import games, header
from guiderail.studies.hanabi.learning.agents import Player, load_agent, look_at_one
from guiderail.study import Job, Run, evaluate_each_seed, folder_for

_step = jax.jit(partial(games.advance, bomb_cost=1), static_argnums=0)
_dealt = jax.jit(
    lambda variant, key: rules.init(variant, rules.shuffled(variant, key)), static_argnums=0
)
_look = jax.jit(look_at_one, static_argnames=("variant", "player"))


class Greedy:
    """A player who does not search."""

    def __init__(self, variant: Variant, who: Player) -> None:
        self._variant, self._who, self._memory = variant, who, who.blank_memory(1)

    def look(self, state: State, player: int) -> None:
        self._memory, self._liking = _look(self._variant, self._who, self._memory, state, player)

    def choose(self, key: Array) -> int:
        return int(np.asarray(self._liking).argmax())


def play(variant: Variant, me: Searcher | Greedy, partner: Player, deal: int, stream: int) -> int:
    """The score. I start the even-numbered deals."""
    dealing, searching = jax.random.split(
        jax.random.fold_in(jax.random.key(np.uint32(stream)), deal)
    )
    mover, waiter = [me, Greedy(variant, partner)][:: -1 if deal % 2 else 1]
    state = _dealt(variant, dealing)
    while not state.done:
        mover.look(state, MOVER)
        waiter.look(state, WAITER)
        state, _ = _step(variant, state, mover.choose(jax.random.fold_in(searching, state.moves)))
        mover, waiter = waiter, mover
    return int(rules.score(state))


def run(job: Job[SearchTest]) -> None:
    evaluate_each_seed(job, partial(_test_seed, job), "beliefs", "search")


def _test_seed(job: Job[SearchTest], run: Run) -> dict[str, pd.DataFrame]:
    settings, variant = job.settings, VARIANTS[job.settings.variant]
    folders = {name: folder_for(folder, run.seed) for name, folder in job.inputs.items()}
    policy, partner = (load_agent(folders[who] / header.FILE) for who in ("policy", "partner"))
    model, blueprint = belief.load_belief(folders["belief"] / belief.FILE), policy
    if "prior" in folders:
        prior = load_prior(folders["prior"])
        blueprint = replace(policy, bonus=settings.beta * jnp.array(prior, jnp.float32))
    elif settings.experiment == "adaptation":
        blueprint = replace(policy, bonus=partner.bonus)

    def one_deal(_: None, deal: int) -> tuple[None, list[Scalars]]:
        searcher = Searcher(blueprint, model, settings.sparta)
        ways: dict[str, Searcher | Greedy] = {"alone": Greedy(variant, policy), "search": searcher}
        if blueprint is not policy:
            ways["with_prior"] = Greedy(variant, blueprint)
        scores = {way: play(variant, me, partner, deal, matches.SEARCH) for way, me in ways.items()}
        return None, [{"step": deal, **scores, "departures": searcher.departures}]

    names = {"task": "", "backend": "jax", "arm": settings.arm, "seed": run.seed}
    names |= {"experiment": settings.experiment, "partner_arm": settings.partner_arm}
    beliefs = belief_training.tested(model, policy, settings.belief_games)
    deals = pd.DataFrame(loop.train(run, None, one_deal, settings.deals)[1])
    deals = deals.reindex(columns=["step", "alone", "with_prior", "search", "departures"])
    tables = {"beliefs": beliefs, "search": deals.rename(columns={"step": "deal"})}
    return {name: pd.DataFrame(names | dict(table)) for name, table in tables.items()}
