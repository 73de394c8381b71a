import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from guiderail.errors import GuiderailError
from guiderail.studies.say_select.guidance import stage as guides
from guiderail.studies.say_select.guidance.prior_file import read_prior, write_prior
from guiderail.studies.say_select.learning.stage import prior_bonus
from guiderail.studies.say_select.settings import Control, PriorSmoothing

CERTAIN = np.eye(6)[1:]


def scramble(folder, prior, seeds, twin="scrambled"):
    write_prior(folder / "prior.csv", prior.tolist())
    guides.twin(
        SimpleNamespace(
            settings=Control(twin=twin, seeds=seeds), inputs={"model": folder}, out=folder
        )
    )
    fidelity = json.loads((folder / f"seed_{seeds[0]}/fidelity.json").read_text())
    return [np.array(read_prior(folder / f"seed_{seed}/prior.csv")) for seed in seeds], fidelity


def test_scrambling_permutes_the_rows_and_is_redrawn_for_each_seed(tmp_path):
    priors, fidelity = scramble(tmp_path, CERTAIN, range(10))
    for prior in priors:
        assert sorted(prior.tolist()) == sorted(CERTAIN.tolist())
    assert len({prior.tobytes() for prior in priors}) > 5
    assert (fidelity["share"], fidelity["alike"]) == ((priors[0] * CERTAIN).sum() / 5, False)
    assert (scramble(tmp_path / "alone", CERTAIN, [7])[0][0] == priors[7]).all()


def test_the_blind_prior_is_the_mean_answer_for_every_number(tmp_path):
    (prior,), fidelity = scramble(tmp_path, CERTAIN, [0], "blind")
    assert prior.tolist() == [[0, *[0.2] * 5]] * 5
    assert (fidelity["alike"], fidelity["luck"]) == (True, 1)


def test_equal_answers_are_alike_and_never_right(tmp_path):
    _, fidelity = scramble(tmp_path, np.ones((5, 6)), [0])
    assert (fidelity["share"], fidelity["alike"]) == (0, True)


def test_a_certain_guide_pulls_by_less_than_a_bad_ball_costs():
    shaping = PriorSmoothing(temperature=1, floor=0.05)
    assert np.ptp(prior_bonus(CERTAIN, shaping, 0.25)) == pytest.approx(0.25 * np.log(20))
    assert np.ptp(prior_bonus(1 + 9 * CERTAIN, shaping, 0.25)) == pytest.approx(0.25 * np.log(10))
    warm = PriorSmoothing(temperature=2, floor=0.05)
    assert np.ptp(prior_bonus(1 + 8 * CERTAIN, warm, 1)) == pytest.approx(np.log(3))


def test_a_users_prior_may_be_in_any_order_and_scale(tmp_path):
    rows = "".join(f"{n};0;0;0;0;{n},0;{5 - n}\n" for n in (5, 4, 3, 2, 1))
    (tmp_path / "p").write_text("My prior\nSaid;Quit;Pick 1;Pick 2;Pick 3;Pick 4;Pick 5\n" + rows)
    assert read_prior(tmp_path / "p")[0] == [0, 0, 0, 0, 0.2, 0.8]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n5,", "\n4,", "each of 1 to 5 once"),
        ("\n1,0.0,1.0", "\n1,0.0,-1", "line 2: weights cannot"),
    ],
)
def test_a_faulty_prior_is_refused(tmp_path, old, new, message):
    write_prior(tmp_path / "p", CERTAIN.tolist())
    (tmp_path / "p").write_text((tmp_path / "p").read_text().replace(old, new))
    with pytest.raises(GuiderailError, match=message):
        read_prior(tmp_path / "p")


@pytest.mark.slow
@pytest.mark.optimised
def test_the_papers_result_with_a_scripted_prior(project, here):
    project.experiment(
        "{extends: laptop, studies: {say_select: {arms: {model: null, scrambled: null}}}}"
    )
    project.run_here()
    episodes = pd.read_csv(project / "results/mine/say_select/episodes.csv")
    assert list(episodes) == [
        "study",
        "task",
        "backend",
        "condition",
        "arm",
        "seed",
        "episode",
        "score",
        "intuitive",
    ]
    runs = episodes.groupby(["arm", "seed"])[["score", "intuitive"]].mean()
    assert runs["intuitive"]["scripted"].sum() >= 9
    assert runs["intuitive"]["unguided"].sum() <= 1
    assert runs["score"].min() >= 0.99
    assert "Every arm reaches the top score" in (project / "results/mine/report.html").read_text()
