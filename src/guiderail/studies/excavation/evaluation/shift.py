"""The hybrid's loop. In a step, each machine in turn looks, is given an action, and takes it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Literal

import jax
import numpy as np

from guiderail.envs.excavation import bits, rules
from guiderail.envs.excavation.site import Snapshot
from guiderail.studies.excavation.evaluation import fleet, stuck
from guiderail.studies.excavation.evaluation.episode import Case, Episode, Seat
from guiderail.studies.excavation.guidance.guides import HAND_BACK, Glance, Guide, Moment
from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.learning.scripted.planner import Scene
from guiderail.studies.excavation.settings import Intervention, Mode, Working

NOISE_STEPS = 256  # drawn at a time
BATCH = 128  # episodes worked side by side; none depends on the others

Hand = Literal["policy", "planner", "script", "operator"]


@dataclass(frozen=True)
class Shift:
    working: Working
    intervention: Intervention
    guide: Guide
    policy: Policy | None  # where it is the driver

    def work(self, cases: Sequence[Case], filmed: Case | None = None) -> Iterator[Episode]:
        """Each episode once it has ended, in order. One of them may keep a snapshot a step."""
        confined = bool(self.policy and self.policy.network.kind == "terra")
        for _, group in groupby(cases, lambda case: case.map.size):
            alike = list(group)
            for first in range(0, len(alike), BATCH):
                batch = alike[first : first + BATCH]
                episodes = [Episode(case, self.working, confined) for case in batch]
                _Batch(self, episodes, min(BATCH, len(alike))).run(filmed)
                yield from episodes


class _Batch:
    def __init__(self, shift: Shift, episodes: list[Episode], size: int) -> None:
        """It is padded to `size` with idle crews, so that a last, short batch compiles nothing."""
        self.shift, self.working, self.episodes = shift, shift.working, episodes
        idle = episodes[0].crew._replace(active=episodes[0].crew.active & False)
        crews = [*(episode.crew for episode in episodes), *[idle] * (size - len(episodes))]
        self.crews = jax.device_put(rules.stacked(crews))
        self.step_count, self.slot = 0, 0

    def run(self, filmed: Case | None) -> None:
        shown = [at for at, episode in enumerate(self.episodes) if episode.case is filmed]
        self._film(shown)
        while (
            self.step_count < self.working.max_steps
            and (active := np.array(self.crews.active)).any()
        ):
            if not (row := self.step_count % NOISE_STEPS):
                noise = np.zeros((len(active), NOISE_STEPS, self.working.machines), np.float32)
                for episode, episode_noise in zip(self.episodes, noise, strict=False):
                    episode.driving.random(dtype=np.float32, out=episode_noise)
            for self.slot in np.flatnonzero(active.any(axis=0)).tolist():
                at_work = np.flatnonzero(active[:, self.slot]).tolist()
                seats = {at: self.episodes[at].seats[self.slot] for at in at_work}
                self._turn(seats, noise[:, row, self.slot])
            self._film([at for at in shown if active[at].any()])
            self.step_count += 1
        dug, completed = jax.device_get((self.crews.ground.dug, fleet.completed(self.crews)))
        for episode, cells, done in zip(self.episodes, bits.unpack(dug), completed, strict=False):
            episode.measure(np.asarray(cells), bool(done))

    def _film(self, shown: list[int]) -> None:
        for at in shown:
            self.episodes[at].snapshots.append(self._snapshot(at))

    def _turn(self, seats: dict[int, Seat], noise: np.ndarray) -> None:
        """Of the machines in one slot, by the episodes in which they are still at work."""
        if self.step_count and self.step_count % self.working.delegation.every == 0:
            self._delegate(seats)
        actions = np.zeros(len(noise), np.int32)
        if operated := [at for at, seat in seats.items() if seat.mode == "operator"]:
            actions[operated] = self._operate({at: seats[at] for at in operated})
        hands = defaultdict[Hand, list[int]](list)
        for at, seat in seats.items():
            hands[self._hand(seat)].append(at)
        driven = hands.pop("policy", [])
        for hand in hands.keys() - {"operator"}:
            actions[hands[hand]] = self._choices(hand, hands[hand])
        told = [at for which in hands.values() for at in which]
        for which, given, policy in ((told, actions, None), (driven, noise, self.shift.policy)):
            self.crews, taken = fleet.step(self.crews, self.slot, which, given, policy)
            for at, (action, reward) in zip(which, taken, strict=True):
                seats[at].actions.append(action)
                seats[at].rewards.append(reward)

    def _hand(self, seat: Seat) -> Hand:
        """Who chooses this step's action."""
        hand: Hand = "policy" if self.shift.policy else "planner"
        if seat.mode == "operator":
            hand = "operator"
        elif seat.mode == "intervention" and self.step_count >= seat.calm_until:
            seat.rescued_until = self.step_count + 1
            hand = hand if self.shift.intervention == "none" else self.shift.intervention
        if hand != "planner":
            seat.planner.forget()
        return hand

    def _operate(self, seats: dict[int, Seat]) -> list[int]:
        """A machine that is handed back is the driver's at once, until the next delegation."""
        told = self.shift.guide.operate(self._moments(dict.fromkeys(seats)))
        for (at, seat), action in zip(seats.items(), told, strict=True):
            self.episodes[at].tally[f"action_{action}"] += 1
            seat.idle_since = self.step_count + 1
            if action == HAND_BACK:
                seat.mode = "driver"
        return told

    def _choices(self, hand: Hand, which: list[int]) -> list[int]:
        seats = [self.episodes[at].seats[self.slot] for at in which]
        if hand == "script":
            return [stuck.scripted_recovery(seat.actions, self._why_stuck(seat)) for seat in seats]
        scenes = map(Scene, *fleet.look(self.crews, self.slot, which).scene)
        return [seat.planner.act(scene) for seat, scene in zip(seats, scenes, strict=True)]

    def _delegate(self, seats: dict[int, Seat]) -> None:
        """A machine that is at work has moved in every step, so these count its own."""
        if self.working.force:
            for seat in seats.values():
                seat.mode = self.working.force
            return
        offered = self.shift.intervention != "none"
        checked = offered and self.step_count % self.working.stuck.check_every == 0
        moments = self._moments(
            {at: self._why_stuck(seat) if checked else None for at, seat in seats.items()}
        )
        modes: list[Mode] = self.shift.guide.delegate(moments, offered)
        for seat, moment, mode in zip(seats.values(), moments, modes, strict=True):
            seat.mode = mode
            moment.tally[f"to_{mode}"] += 1
            if seat.rescued_until is not None:
                seat.calm_until = seat.rescued_until + self.working.stuck.cooldown

    def _why_stuck(self, seat: Seat) -> stuck.Reason | None:
        return stuck.why_stuck(seat.actions, seat.rewards, self.working.stuck)

    def _snapshot(self, at: int) -> Snapshot:
        return fleet.snapshot(self.crews, at, self.episodes[at].case.map)

    def _moments(self, reasons: dict[int, stuck.Reason | None]) -> list[Moment]:
        glances = map(Glance, *fleet.look(self.crews, self.slot, list(reasons)).glance)
        return list(map(self._moment, reasons, reasons.values(), glances))

    def _moment(self, at: int, reason: stuck.Reason | None, glance: Glance) -> Moment:
        episode = self.episodes[at]
        seat = episode.seats[self.slot]
        if glance.work_left < seat.least_left:
            seat.least_left, seat.idle_since = int(glance.work_left), self.step_count
        return Moment(
            level=episode.case.level,
            number=episode.case.number,
            step=self.step_count,
            region=seat.region,
            actions=seat.actions,
            rewards=seat.rewards,
            glance=glance,
            snapshot=partial(self._snapshot, at),
            idle=self.step_count - seat.idle_since,
            stuck=reason,
            rng=episode.guiding,
            tally=episode.tally,
        )
