"""Decisions from each seed's score, for arms that are named for their roles."""

from functools import cache

import numpy as np

from guiderail.stats import looks
from guiderail.stats.design import Design
from guiderail.stats.roles import Marked, analysis_of
from guiderail.stats.terms import Answers, Metric
from guiderail.stats.verdicts import Scores, Setting

LOOKS = (10, 15, 20)
HERE = Setting("s", "t", "b", "")
SCORE = Metric(name="score", meaning="")
WON = SCORE.model_copy(update={"yes_or_no": True})
NOISE = np.tile([-0.1, 0.1], 10)


@cache
def _analysis(arms, metric, at, margin):
    marked = Marked(control=[arm for arm in arms if arm == "novelty"])
    return analysis_of(arms, "unguided", marked, metric, Design(looks=at, margin=margin))


def decided(arms, margin=None, metric=SCORE, at=LOOKS, **answers):
    samples = {
        n: {HERE: Scores({(name, "score"): np.array(own[:n], float) for name, own in arms.items()})}
        for n in at
    }
    analysis = _analysis(tuple(arms), metric, at, margin)
    return looks.decide(samples, analysis, {("model", ""): Answers(**answers)})


def outcome(arms, *design, **keys):
    return decided(arms, *design, **keys)[0].ruling.outcome
