"""The autopilot, the trigger and the controllers."""

from types import SimpleNamespace

import numpy as np
import pytest

from guiderail.envs.wildfire.island import REGIONS, WAYPOINTS, region_at
from guiderail.llm.client import Client
from guiderail.llm.config import Asking, ModelConfig
from guiderail.llm.source import Source
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.transcript import read_transcript, usage
from guiderail.rl.rollout import Carry, Play
from guiderail.studies.wildfire.guidance import autopilot
from guiderail.studies.wildfire.guidance.controllers import controller_for
from guiderail.studies.wildfire.guidance.intervention import Crew, OnReports, measures_of
from guiderail.studies.wildfire.guidance.orders.log import Order
from guiderail.studies.wildfire.guidance.person import replaying
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.guidance.reports import Advice, Report
from guiderail.studies.wildfire.guidance.rule import rule
from guiderail.studies.wildfire.guidance.scrambling import Blind, noisy, relabelled, scrambled
from guiderail.studies.wildfire.learning.backend import View, as_step
from guiderail.studies.wildfire.settings import Control
from support.project import ROOT
from support.providers import Say
from support.script import Script

PROMPTS = Prompts({path.stem: path for path in (ROOT / "prompts/wildfire").iterdir()})
R = {name: at for at, name in enumerate(REGIONS)}


class Sky:
    """A backend of flight alone, in which plane 0 always sees a fire in the top left."""

    num_envs, agents, episode = 1, 3, -1

    def __init__(self, tanks=(True, True, True), fire=True, ends_at=None):
        self.tanks, self.fire, self.ends_at = tanks, fire, ends_at

    def blank(self):
        self.episode += 1
        start = np.array([0, 300, 300 - 400j]), np.ones(3, complex), np.array(self.tanks)
        return self._shown(*start, 0)

    def restart(self, state, step, episodes):
        return self.blank() if step.over[0] else (state, step)

    def step(self, state, step, action):
        position, heading, tank = state
        heading = heading * np.exp(1j * np.radians(5) * action[:, 0])
        position = position + 5 * heading
        at_sea = np.maximum(abs(position.real), abs(position.imag)) > 600
        return self._shown(position, heading, tank | at_sea, step.time[0] + 1)

    def _shown(self, position, heading, tank, clock):
        plane = [position.real / 750, position.imag / 750, heading.real, heading.imag, tank]
        fire = np.outer([-0.5, 0.5, 1], [self.fire, 0, 0])
        vector, no = np.float32([*plane, *fire]).T[None], np.zeros((1, 3), bool)
        counts = np.array([clock == self.ends_at]), np.array([self.episode]), np.array([clock])
        view = View(vector, no, *counts, np.array([[300, -300]]))
        return (position, heading, tank), as_step(view, None, ~no, no * 0.0, ~no)


def fly(sky, guide, steps, **keys):
    """The carries and the transitions. The policy circles, and always wants to drop."""
    game, log = Play(sky, Crew(guide, **keys), training=True), []
    carry = Carry.blank(sky, game.guidance)
    for _ in range(steps):
        carry, transition = game.transition(carry, lambda *_: ((), np.ones((3, 2))), 0, None)
        log.append((carry, transition))
    return zip(*log, strict=True)


def measures(carry):
    return measures_of(carry.guidance.counts[0])


def noting(controller):
    def noted(reports):
        noted.reports += reports
        return controller(reports)

    noted.reports = []
    return noted


def test_regions_are_cut_at_200_and_the_sea_belongs_to_the_nearest():
    places = {(-201, 700): "top left", (200, -200): "center center", (740, -201): "bottom right"}
    assert {place: REGIONS[region_at(place)] for place in places} == places
    assert [region_at(point) for point in WAYPOINTS] == list(range(9))
    assert WAYPOINTS[R["top center"]] == (0, 300)


@pytest.mark.parametrize(
    ("degrees", "steer"), [(0, 0), (7.5, 0.5), (-3, -0.2), (15, 1), (-170, -1)]
)
def test_steering_is_the_angle_over_15_degrees(degrees, steer):
    vector = np.float32([[0, 0, 0, 1, 1, 0, 0, 0]])
    assert autopilot.steering(vector, 9j * np.exp(1j * np.radians([degrees]))) == pytest.approx(
        [steer], abs=1e-6
    )


def test_a_plane_is_flown_to_the_fire_never_drops_meanwhile_and_is_busy_for_300_steps():
    controller = noting(rule)
    flights, moves = fly(Sky(), OnReports(controller), 301)
    overridden = np.array([move.taken_over for move in moves])
    assert (np.array([move.played[:, 1] for move in moves]) == ~overridden).all()
    handed_back = overridden[:, 0].argmin()
    gaps = [abs(flights[at].env[0][0] - (-300 + 300j)) for at in (handed_back - 2, handed_back - 1)]
    assert gaps[0] > 25 >= gaps[1]
    assert not overridden[handed_back:300, 0].any()
    assert moves[handed_back].played[0, 0] == 1
    assert controller.reports[0] == Report(((0, 4), (1, 5), (2, 8)), (R["top left"],), 8)
    assert [measures(flights[at])["tasks_issued"] for at in (0, 299, 300)] == [3, 3, 6]


def test_an_empty_plane_goes_refills_and_goes_again_until_its_time_is_up():
    order = Order(step=0, text="agent 1 go to center right\nagent 2 go to top left")
    flights, moves = fly(Sky(tanks=(True, False, False)), replaying([order], "test", None), 301)
    path = np.array([flight.env[0] for flight in flights])
    overridden = np.array([move.taken_over for move in moves])
    assert path[:60, 1].tolist() == pytest.approx((305 + 5 * np.arange(60)).tolist())
    assert flights[60].env[2][1]
    assert abs(path[overridden[:, 1].argmin() - 1, 1] - 300) <= 25
    assert overridden[:, 2].tolist() == [True] * 300 + [False]
    assert not overridden[:, 0].any()


def test_a_ferry_takes_only_planes_with_water_and_no_fire_in_sight():
    controller = noting(rule)
    _, moves = fly(Sky(tanks=(True, True, False)), OnReports(controller), 5, ferries=True)
    assert controller.reports == [Report(((1, 5),), (R["top left"],), 8)]
    assert [move.taken_over.tolist() for move in moves] == [[False, True, False]] * 5


def test_a_ferry_hands_back_for_good_at_the_first_sight_of_fire():
    class Glimpse(Sky):
        def _shown(self, position, heading, tank, clock):
            state, step = super()._shown(position, heading, tank, clock)
            step.obs.vector[0, 1, -1] = clock == 3
            return state, step

    _, moves = fly(Glimpse(), OnReports(rule), 6, ferries=True)
    assert [bool(move.taken_over[1]) for move in moves] == [True] * 3 + [False] * 3


def test_nobody_is_consulted_until_fire_is_seen():
    controller = noting(rule)
    fly(Sky(fire=False), OnReports(controller), 5)
    assert not controller.reports


def test_after_an_unusable_answer_the_controller_rests_for_50_steps():
    controller = noting(lambda _: [Advice({}, (7,), failures=1)])
    flights, _ = fly(Sky(), OnReports(controller), 101)
    assert len(controller.reports) == 3
    counts = {"model_calls": 1, "cache_hits": 2, "parse_failures": 3}
    assert measures(flights[-1]) == {"tasks_issued": 0, "overridden_share": 0} | counts


def test_the_end_of_an_episode_clears_everything():
    controller = noting(rule)
    flights, _ = fly(Sky(ends_at=10), OnReports(controller), 12)
    assert (measures(flights[9])["tasks_issued"], measures(flights[9])["overridden_share"]) == (
        3,
        1,
    )
    assert len(controller.reports) == 2
    assert measures(flights[-1])["tasks_issued"] == 3


def test_a_person_pre_empts_a_task_in_the_episode_and_phase_named():
    orders = [
        Order(step=0, text="everyone to the fire"),
        Order(step=5, episode=0, phase="test", text="plane 1 to the village"),
        Order(step=6, episode=1, text="plane 2 north"),
        Order(step=6, phase="train", text="plane 0 north"),
    ]
    flights, _ = fly(Sky(), replaying(orders, "test", None), 8)
    assert flights[-1].guidance.queues.region.tolist() == [[0, 8, 0]]
    assert flights[-1].guidance.queues.busy.tolist() == [[292, 297, 292]]


def test_the_rule_sends_each_plane_to_the_fire_nearest_to_it_or_to_the_village():
    fires = R["top center"], R["center right"]
    report = Report(((0, R["top left"]), (2, R["bottom right"])), fires, R["bottom right"])
    assert rule([report])[0].tasks == {0: R["top center"], 2: R["center right"]}
    assert rule([report], "village")[0].tasks == dict.fromkeys((0, 2), R["center right"])


def test_a_lookout_reports_fires_that_no_plane_sees():
    class Watched(Sky):
        def _shown(self, *moment):
            state, step = super()._shown(*moment)
            return state, step._replace(obs=step.obs._replace(lookout=np.arange(9)[None] % 6 == 1))

    fly(Watched(fire=False), OnReports(controller := noting(rule)), 1)
    assert [report.fires for report in controller.reports] == [(1, 7)]


def test_relabelling_keeps_the_planes_and_their_grouping_and_is_drawn_afresh():
    advice = Advice({0: 4, 1: 4, 2: 7}, (1,))
    shuffled = [relabelled(advice, [0, step]).tasks for step in range(900)]
    assert all(tasks[0] == tasks[1] != tasks[2] for tasks in shuffled)
    assert np.bincount([tasks[0] for tasks in shuffled]) == pytest.approx([100] * 9, abs=35)


def test_a_small_model_picks_among_fires_by_pairs_that_are_each_asked_once():
    def southmost(request):
        (line,) = (line for line in request.text.splitlines() if line.startswith("Fire: "))
        return max(line.removeprefix("Fire: ").split("; "), key=REGIONS.index)

    model = Client(script := Script(say=southmost), None)
    controller = controller_for(Control(controller="language", form="choices"), model, PROMPTS)
    reports = [Report(((1, at),), fires, 8) for at in range(9) for fires in ((5,), (0, 5, 7))]
    assert [advice.tasks for advice in controller(reports)] == [{1: 5}, {1: 7}] * 9
    assert len({request.key for request in script.asked}) == 1 + 3
    assert "Village: bottom right" in script.asked[0].text


def test_fires_are_named_in_no_fixed_order():
    told = [PROMPTS.choice("strategy_choice", 4, (0, other), 8).text for other in range(1, 9)]
    assert 0 < sum("Fire: top left" in text for text in told) < len(told)


@pytest.fixture
def hosted(server, tmp_path):
    config = ModelConfig.model_validate({"name": "openai/large", "api_base": server.address()})
    source = Source(config, Asking(), Store(tmp_path), Ledger(tmp_path, "test"))
    return Client(source, tmp_path / "journal.jsonl")


@pytest.mark.slow
def test_a_large_model_writes_a_strategy_and_then_turns_it_into_tasks(server, hosted):
    server.script = [
        Say("Hem it in from the west."),
        Say("Sure!\nAgent 2: go to Center Left.\nagent 1 go to top left"),
    ]
    controller = controller_for(Control(controller="language", form="text"), hosted, PROMPTS)
    report = Report(((0, 4), (2, 8)), (0,), 8)
    first, again = controller([report, report])
    assert first == again == controller([report])[0]
    assert (first.tasks, first.failures, len(first.questions)) == ({2: R["center left"]}, 2, 2)
    assert "Hem it in from the west." in server.seen[1].text
    limits = [
        seen.body.get("max_tokens") or seen.body["max_completion_tokens"] for seen in server.seen
    ]
    assert limits == [136 + 40, 40]


@pytest.mark.slow
def test_an_answer_with_no_task_is_asked_for_once_more_and_counted(server, hosted, tmp_path):
    server.script = [Say("__import__('os').system('true')"), Say("agent 0 go to the moon")]
    controller = controller_for(Control(controller="rule_llm", form="text"), hosted, PROMPTS)
    (advice,) = controller([Report(((0, 4),), (0,), 8)])
    assert (advice.tasks, advice.failures, len(server.seen)) == ({}, 1, 2)
    assert usage(list(read_transcript(tmp_path / "journal.jsonl"))).unusable_share == 1


@pytest.mark.parametrize("noise", [0.25, 1])
def test_noise_relabels_that_share_of_orders(noise):
    num_envs = np.arange(900)
    guide = noisy(lambda *_: {w: Advice({0: 4}) for w in num_envs}, (1, 2), noise)
    given = guide(SimpleNamespace(episode=num_envs, clock=num_envs), None).values()
    moved = np.mean([advice.tasks[0] != 4 for advice in given])
    assert moved == pytest.approx(noise * 8 / 9, abs=0.05)  # one label in nine stays by chance


def test_scrambling_permutes_the_reports_so_that_one_answer_equals_its_twin():
    reports = [Report(((0, 3),), (fire,), 8) for fire in range(len(REGIONS))]

    def sent(controller, seed):
        answers = scrambled(OnReports(controller), seed).controller(reports)
        return tuple(advice.tasks[0] for advice in answers)

    orders = {sent(rule, seed) for seed in range(10)}
    assert len(orders) == 10
    assert {tuple(sorted(order)) for order in orders} == {tuple(range(9))}
    assert sent(lambda reports: [Advice({0: 4}) for _ in reports], 0) == (4,) * 9


def test_the_blind_twin_takes_any_reports_answer_by_how_often_that_is_met():
    twin = Blind(lambda view, *_: {0: Advice({0: view.fire, 2: view.fire}, (7,))}, (1, 2))
    fires = enumerate([0, 1, 1, 1, 2] * 400)
    given = [twin(SimpleNamespace(episode=[0], clock=[at], fire=f), None) for at, f in fires]
    sent = np.array([[advice[0].tasks[0], advice[0].tasks[2]] for advice in given])
    assert (sent[:, 0] == sent[:, 1]).all()
    shares = [np.mean(sent[first::5, 0] == 1) for first in (0, 1)]
    assert shares == pytest.approx([3 / 5, 3 / 5], abs=0.06)
