"""The hybrid's loop. In a step, each machine in turn looks, is given an action, and takes it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import jax
import numpy as np

from guiderail.envs.excavation import bits, rules
from guiderail.envs.excavation.machine import WAIT
from guiderail.envs.excavation.site import Snapshot
from guiderail.studies.excavation.evaluation import fleet, stuck
from guiderail.studies.excavation.evaluation.episode import Case, Episode, Seat
from guiderail.studies.excavation.guidance.moment import Glance, Guide, Moment
from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.learning.scripted.planner import Scene
from guiderail.studies.excavation.settings import Intervention, Mode, Working

BATCH = 32  # episodes worked side by side; none depends on the others


@dataclass(frozen=True)
class Shift:
    working: Working
    intervention: Intervention
    guide: Guide
    policy: Policy | None  # where it is the driver

    def work(self, cases: Sequence[Case], filmed: Case | None = None) -> Iterator[Episode]:
        """Each episode once it has ended, in order. One of them may keep a snapshot a step."""
        for _, group in groupby(cases, lambda case: case.map.size):
            alike = list(group)
            for first in range(0, len(alike), BATCH):
                episodes = [Episode(case, self.working) for case in alike[first : first + BATCH]]
                _Batch(self, episodes, min(BATCH, len(alike))).run(filmed)
                yield from episodes


class _Batch:
    def __init__(self, shift: Shift, episodes: list[Episode], width: int) -> None:
        """It is padded to `width` with idle crews, so that a last, short batch compiles nothing."""
        self.shift, self.working, self.episodes = shift, shift.working, episodes
        idle = episodes[0].crew._replace(active=episodes[0].crew.active & False)
        crews = [*(episode.crew for episode in episodes), *[idle] * (width - len(episodes))]
        self.crews = jax.device_put(rules.stacked(crews))
        self.step_count, self.slot = 0, 0
        self._sight: fleet.Sight | None = None

    def run(self, filmed: Case | None) -> None:
        shown = [at for at, episode in enumerate(self.episodes) if episode.case is filmed]
        self._film(shown)
        while (
            self.step_count < self.working.max_steps
            and (active := np.array(self.crews.active)).any()
        ):
            noise = np.zeros(active.shape, np.float32)
            for at in np.flatnonzero(active.any(axis=1)):
                noise[at] = self.episodes[at].driving.random(self.working.machines, np.float32)
            for slot in np.flatnonzero(active.any(axis=0)).tolist():
                self.slot, self._sight = slot, None
                at_work = np.flatnonzero(active[:, slot]).tolist()
                self._turn({at: self.episodes[at].seats[slot] for at in at_work}, noise[:, slot])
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
        due = self.step_count and self.step_count % self.working.delegation.every == 0
        if due and not self.working.force:
            self._delegate(seats)
        chosen = {at: self._scripted(at, seat) for at, seat in seats.items()}
        if operated := [at for at, seat in seats.items() if seat.mode == "operator"]:
            told = self.shift.guide.operate([self._moment(at, None) for at in operated])
            for at, action in zip(operated, told, strict=True):
                chosen[at] = action
                self.episodes[at].tally[f"action_{action}"] += 1
        if self.shift.policy and None in chosen.values():
            driven = fleet.drive(*self.shift.policy, self.crews, self.slot, noise).tolist()
            chosen = {at: driven[at] if action is None else action for at, action in chosen.items()}
        actions = np.array([chosen.get(at, WAIT) for at in range(len(noise))], np.int32)
        self.crews, rewards = fleet.step(self.crews, self.slot, actions)
        taken, earned = actions.tolist(), rewards.tolist()
        for at, seat in seats.items():
            seat.actions.append(taken[at])
            seat.rewards.append(earned[at])

    def _scripted(self, at: int, seat: Seat) -> int | None:
        """The action, where it is the planner's or the recovery script's to choose."""
        rescue: Intervention = "none"
        if seat.mode == "intervention" and self.step_count >= seat.calm_until:
            rescue, seat.rescued_until = self.shift.intervention, self.step_count + 1
        drives = rescue == "none" and seat.mode != "operator" and not self.shift.policy
        if drives or rescue == "planner":
            return seat.planner.act(Scene._make(part[at] for part in self.sight.scene))
        seat.planner.forget()
        if rescue == "script":
            return stuck.scripted_recovery(seat.actions, self._why_stuck(seat))
        return None

    def _delegate(self, seats: dict[int, Seat]) -> None:
        """A machine that is at work has moved in every step, so these count its own."""
        offered = self.shift.intervention != "none"
        checked = offered and self.step_count % self.working.stuck.check_every == 0
        moments = [
            self._moment(at, self._why_stuck(s) if checked else None) for at, s in seats.items()
        ]
        modes: list[Mode] = self.shift.guide.delegate(moments, offered)
        for seat, moment, mode in zip(seats.values(), moments, modes, strict=True):
            seat.mode = mode
            moment.tally[f"to_{mode}"] += 1
            if seat.rescued_until is not None:
                seat.calm_until = seat.rescued_until + self.working.stuck.cooldown

    def _why_stuck(self, seat: Seat) -> stuck.Reason | None:
        return stuck.why_stuck(seat.actions, seat.rewards, self.working.stuck)

    @property
    def sight(self) -> fleet.Sight:
        """Only the planner and the guide need it, so most turns go without."""
        self._sight = self._sight or jax.device_get(fleet.look(self.crews, self.slot))
        return self._sight

    def _snapshot(self, at: int) -> Snapshot:
        return fleet.snapshot(self.crews, at, self.episodes[at].case.map)

    def _moment(self, at: int, reason: stuck.Reason | None) -> Moment:
        episode = self.episodes[at]
        seat = episode.seats[self.slot]
        return Moment(
            level=episode.case.level,
            number=episode.case.number,
            step=self.step_count,
            region=seat.region,
            actions=seat.actions,
            rewards=seat.rewards,
            glance=Glance._make(part[at] for part in self.sight.glance),
            snapshot=partial(self._snapshot, at),
            stuck=reason,
            rng=episode.guiding,
            tally=episode.tally,
        )
