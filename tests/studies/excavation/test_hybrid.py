from collections import Counter
from unittest import mock

import pytest

from guiderail.envs.excavation.machine import WAIT
from guiderail.llm.client import Client
from guiderail.studies.excavation.evaluation import stuck
from guiderail.studies.excavation.evaluation.episode import Case
from guiderail.studies.excavation.evaluation.shift import Shift
from guiderail.studies.excavation.guidance import guides, model_guides, states
from guiderail.studies.excavation.guidance.partition import Partition, Region
from guiderail.studies.excavation.guidance.prompts import Prompts
from guiderail.studies.excavation.learning.scripted.planner import Planner
from support.project import ROOT
from support.script import Script

FILES = {path.stem: path for path in (ROOT / "prompts/excavation").iterdir()}
WHOLE = (Region((0, 0, 63, 63), (16, 20)),)
HALVES = (Region((0, 0, 31, 63), (16, 20)), Region((32, 0, 63, 63), (48, 20)))
STATES = [*states.progresses([False, True]), *states.OUTLOOKS]
RIGHT = states.right_answers(STATES)


@pytest.fixture
def work(laptop, site):
    """One episode of two machines that the planner drives."""

    def episode(guide, intervention="none", regions=HALVES, dig=(8, 30, 55, 33), **changes):
        usual = {"machines": 2, "max_steps": 400}
        working = laptop.working(laptop.arms["scripted"]).model_copy(update=usual | changes)
        case = Case("any", 1, site(dig), Partition(regions), (0,))
        (found,) = Shift(working, intervention, guide, None).work([case])
        return found, found.measures

    return episode


@pytest.fixture
def model(tmp_path, laptop):
    def guide(script, form="text", **changes):
        settings = laptop.delegation.model_copy(update=changes)
        client, prompts = Client(script, tmp_path / "journal"), Prompts(FILES, form, pictures=False)
        if form == "text":
            return model_guides.Writing(client, prompts, settings)
        return states.Following(model_guides.chosen(client, prompts, STATES))

    return guide


def test_a_site_is_judged_whole_and_efficiency_counts_every_machine(work):
    episode, both = work(guides.Rule())
    taken = Counter(action for seat in episode.seats for action in seat.actions)
    assert (both["completed"], both["coverage"], both["machines"]) == (1, 1, 2)
    assert both["path_efficiency"] == pytest.approx(6 * (taken[0] + taken[1]) / 192**0.5)
    assert both["workspace_efficiency"] == pytest.approx(1.1078 * (taken[6] // 2), rel=1e-3)
    episode, half = work(guides.Rule(), regions=HALVES[:1])
    assert episode.seats[0].rewards[-1] > 0.9
    assert (half["completed"], half["coverage"], half["rounds"]) == (0, 0.5, None)
    assert work(guides.Rule(), max_steps=both["rounds"] - 1)[1]["completed"] == 0


@pytest.mark.parametrize("start", [(16, 20), (0, 0), (-5, 10**30), (2**63, 2**63)])
def test_a_start_that_is_taken_or_off_the_site_gives_way_to_a_free_one(work, start):
    episode, _ = work(
        guides.Rule(), regions=(HALVES[0], HALVES[1]._replace(start=start)), max_steps=1
    )
    first, second = episode.crew.machines.at.tolist()
    assert first == [16, 20] != second
    assert 4 <= min(second) <= max(second) <= 59


def test_each_machine_has_its_own_mode(work, model):
    def say(request):
        if request.system:
            return 'Well: {"reasoning": "why not", "action": 5}'
        return (
            "I say DELEGATE_TO_LLM."
            if "\n  0 " in request.text
            else "delegate_to_rl, or delegate_to_llm"
        )

    episode, measures = work(model(script := Script(say=say)), max_steps=20)
    top, bottom = episode.seats
    assert (top.mode, bottom.mode, measures["operated"]) == ("operator", "driver", 5)
    assert top.actions[15:] == [5] * 5
    assert "intervention" not in script.asked[0].text
    assert "Your last actions, oldest first" in script.asked[-1].text


def test_an_operator_is_asked_three_more_times_and_then_the_machine_waits(work, model):
    script = Script("no", '{"action": 8}', '{"action": true}', '{"action": 4}', *["no"] * 4)
    episode, measures = work(model(script), regions=HALVES[:1], max_steps=2, force="operator")
    assert episode.seats[0].actions == [4, WAIT]
    assert (len(script.asked), measures["invalid_replies"], measures["fallbacks"]) == (8, 2, 1)


@pytest.mark.parametrize(
    ("reply", "intervention", "mode"),
    [
        ("intervention", "none", "driver"),
        ("hm", "none", "driver"),
        ("hm", "script", "intervention"),
    ],
)
def test_an_unoffered_or_unusable_delegation_falls_back_on_the_rule(
    work, model, laptop, reply, intervention, mode
):
    always = laptop.stuck.model_copy(update={"min_reward": 9})
    guide = model(script := Script(say=lambda _: reply), stuck_context=True, progress_context=True)
    episode, measures = work(guide, intervention, max_steps=16, stuck=always)
    assert ([seat.mode for seat in episode.seats], measures["fallbacks"]) == ([mode] * 2, 2)
    assert "under the arm: " in script.asked[0].text
    assert ("and they earned" in script.asked[0].text) == (intervention != "none")


def test_a_small_model_is_asked_once_about_each_of_a_few_states(work, model):
    guide = model(
        script := Script(say=lambda r: "operator" if len(r.choices) < 7 else "swing left"),
        "choices",
    )
    episode, _ = work(guide, "script", max_steps=50)
    assert episode.seats[0].actions[15:] == [5] * 35
    assert len({request.key for request in script.asked}) == len(script.asked) == len(STATES)
    assert all(request.choices != states.DEEDS for request in script.asked)


@pytest.mark.parametrize(
    ("dig", "first"),
    [
        ((31, 56, 33, 59), "forward"),
        ((31, 3, 33, 6), "back"),
        ((3, 31, 6, 33), "turn left"),
        ((57, 31, 60, 33), "turn right"),
        ((32, 37, 32, 38), "back"),
        ((21, 32, 23, 33), "swing left"),
    ],
)
def test_right_answers_take_the_operator_to_work_on_any_side(work, dig, first):
    middle = (Region((0, 0, 63, 63), (32, 32)),)
    episode, measures = work(states.Following(RIGHT), regions=middle, dig=dig, force="operator")
    assert states.DEEDS[episode.seats[0].actions[0]] == first
    assert (measures["completed"], measures["operated"]) == (1, measures["rounds"])


def test_an_action_that_will_fail_is_taken_all_the_same(work):
    digs = states.Following(dict.fromkeys(RIGHT, "bucket"))
    episode, measures = work(
        digs, dig=(60, 60, 61, 61), regions=WHOLE, force="operator", max_steps=3
    )
    assert (episode.seats[0].actions, measures["coverage"]) == ([6] * 3, 0)


def test_a_machine_that_is_handed_back_loses_no_step(work):
    alone, _ = work(guides.Rule())
    episode, measures = work(states.Following(dict.fromkeys(RIGHT, "hand back")), force="operator")
    assert [seat.actions for seat in episode.seats] == [seat.actions for seat in alone.seats]
    assert episode.tally["action_7"] == sum(-(-len(seat.actions) // 15) for seat in alone.seats)
    assert measures["operated"] == 0


def test_the_operator_gets_a_machine_only_while_its_driver_digs_nothing(work):
    assert work(states.Following(RIGHT))[0].tally["to_operator"] == 0
    with mock.patch.object(Planner, "act", return_value=WAIT):
        episode, _ = work(states.Following(RIGHT), regions=WHOLE, max_steps=75)
    moved = [at for at, action in enumerate(episode.seats[0].actions) if action != WAIT]
    assert moved[0] == 45 < moved[-1] < 60


def test_scrambling_keeps_a_tables_answers_and_each_within_its_own_choices():
    tables = [states.corrupted(RIGHT, STATES, 1, seed) for seed in range(3)]
    assert all(Counter(table.values()) == Counter(RIGHT.values()) for table in tables)
    assert all(table[str(state)] in state.choices for table in tables for state in STATES)
    assert len({str(table) for table in (RIGHT, *tables)}) == 4


def test_the_script_acts_after_its_cooldown_and_the_planner_recovers(work, laptop):
    always = laptop.stuck.model_copy(update={"min_reward": 9, "cooldown": 15})
    episode, measures = work(guides.Rule(), "script", regions=WHOLE, max_steps=60, stuck=always)
    actions, script = episode.seats[0].actions, [1, 0, 6, 1] * 15
    assert [actions[at : at + 15] == script[at : at + 15] for at in (15, 30, 45)] == [
        True,
        False,
        True,
    ]
    assert work(guides.Rule(), "planner", stuck=always)[1]["completed"] == 1
    unchecked = always.model_copy(update={"check_every": 7})
    assert work(guides.Rule(), "script", max_steps=60, stuck=unchecked)[1]["interventions"] == 0
    assert measures["interventions"] == 3


def test_scrambled_choices_come_at_the_models_rates(work, laptop):
    rates = Counter(to_operator=3, to_intervention=1, action_4=1, action_5=9)
    often = laptop.delegation.model_copy(update={"every": 1})
    tally = work(guides.AtRates({"any": rates}), "script", delegation=often)[0].tally
    assert tally["to_operator"] / tally["to_intervention"] == pytest.approx(3, rel=0.25)
    assert tally["action_4"] + tally["action_5"] == tally["to_operator"]
    assert tally["action_4"] / tally["to_operator"] == pytest.approx(0.1, abs=0.04)
    assert work(guides.AtRates({"any": Counter()}))[1]["completed"] == 1
    untold = work(guides.AtRates({"any": Counter()}), max_steps=30, force="operator")[0]
    assert WAIT not in untold.seats[0].actions


@pytest.mark.parametrize(
    ("actions", "rewards", "reason", "action"),
    [
        ([0] * 9, [-1] * 9, None, 1),
        ([0, 2, 4] * 3 + [0], [0] * 10, "low_reward", 6),
        ([0, 1] * 5, [1] * 10, "repetitive_actions", 6),
        ([4, 6] * 5, [1] * 10, "repetitive_actions", 0),
        ([0, 2, 4] * 3, [0] * 8 + [1] * 2, "no_progress", 0),
        ([0, 2, 4] * 4, [1] * 12, None, 1),
    ],
)
def test_the_first_reason_wins(laptop, actions, rewards, reason, action):
    assert stuck.why_stuck(actions, rewards, laptop.stuck) == reason
    assert stuck.scripted_recovery(actions, reason) == action
