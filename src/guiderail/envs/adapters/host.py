"""A batch of environments on the host, behind checks that explain what is wrong with them."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from gymnasium.spaces import Discrete

from guiderail.envs.adapters.batch import Batch, Results
from guiderail.envs.adapters.drivers import MASK, Driver, Result
from guiderail.envs.adapters.score import recorded_score
from guiderail.envs.adapters.user_code import brief
from guiderail.errors import GuiderailError
from guiderail.rl.evaluation import ROUNDING
from guiderail.rl.interfaces import Array, Phase, State, Step

if TYPE_CHECKING:
    from guiderail.envs.adapters.environment import Environment

ABSENT = None, 0.0, False, False, None


class Backend(Protocol):
    """Several environments, which give a result for each of their agents."""

    num_envs: int
    seeds_episodes: bool  # an episode follows from its seed, whatever was played before it
    resets_at_will: bool  # and not only once an episode has ended
    drivers: Sequence[Driver]  # those whose wrappers keep a score, by environment; or none

    def reset(self, seeds: Mapping[int, int]) -> Mapping[int, Sequence[Result]]:
        """By environment. One that cannot begin yet is left out."""

    def step(self, actions: Sequence[Any], playing: Sequence[bool]) -> Sequence[Result]:
        """All three have a row for each agent."""

    def close(self) -> None: ...


class Copies:
    """Single environments, one after another."""

    seeds_episodes = resets_at_will = True

    def __init__(self, drivers: Sequence[Driver]) -> None:
        self._drivers, self.num_envs, self._agents = drivers, len(drivers), drivers[0].agents
        self.drivers = drivers if any(driver.keeps_score for driver in drivers) else ()

    def reset(self, seeds: Mapping[int, int]) -> dict[int, list[Result]]:
        return {env: self._drivers[env].reset(seed) for env, seed in seeds.items()}

    def step(self, actions: Sequence[Any], playing: Sequence[bool]) -> list[Result]:
        results, agents = list[Result](), self._agents
        for row, driver in zip(range(0, len(actions), agents), self._drivers, strict=True):
            results += driver.step(actions[row : row + agents]) if playing[row] else [None] * agents
        return results

    def close(self) -> None:
        for driver in self._drivers:
            driver.close()


class HostBatch(Batch):
    """The environments hold their own state, which cannot be saved. Its actions bring it back."""

    def __init__(self, env: "Environment", backend: Backend, phase: Phase, seed: int) -> None:
        super().__init__(env, backend.num_envs)
        self._backend, self._phase, self._seed = backend, phase, seed
        self.resets_at_will = backend.resets_at_will
        self._has_own_score = self._has_lacked_score = False  # in some episode
        self._turnover = np.zeros(self._rows)  # the sum of each episode's absolute rewards
        # For each step, the episodes that began before it, or -1, and then the actions.
        self._journal, self._steps = np.zeros((0, 0)), 0
        self._begun = np.full(self.num_envs, -1)

    def blank(self) -> tuple[State, Step]:
        return (), self._blank_step([None] * self._rows, [{}] * self._rows, np)

    def restart(self, state: State, step: Step, episodes: Any) -> tuple[State, Step]:
        if not step.may_have(step.over):
            return state, step
        over, numbers = step.over[:: self.agents], step.episode[:: self.agents] + self.num_envs
        return state, self.begin(step, np.where(over & (numbers < episodes), numbers, -1))

    def begin(self, step: Step, episodes: np.ndarray) -> Step:
        """Each environment begins the episode with that number, or goes on if it is -1."""
        numbers = enumerate(episodes.tolist())
        seeds = {at: self.env.seed_of(self._phase, self._seed, n) for at, n in numbers if n >= 0}
        if not (begun := self._backend.reset(seeds) if seeds else {}):
            return step
        results, rows = list[Result]([None] * self._rows), np.zeros(self._rows, bool)
        for env, own in begun.items():
            if not any(own):
                raise self._fault("an episode began with no agent to act")
            team = slice(env * self.agents, (env + 1) * self.agents)
            results[team], rows[team], self._begun[env] = own, True, episodes[env]
        self._turnover[rows] = 0
        return self._restarted(step, self._stack(step, results), rows, episodes.repeat(self.agents))

    def step(self, state: State, step: Step, action: Array) -> tuple[State, Step]:
        if self._phase == "train":
            self._note(action, step)
        actions = self.env.actions.for_environments(action)
        rows = actions.tolist() if actions.ndim == 1 and actions.dtype.kind != "f" else [*actions]
        results = self._backend.step(rows, (~step.over).tolist())
        after = self._stepped(step, self._stack(step, results))
        self._turnover += abs(after.reward)
        if drivers := self._backend.drivers:
            life_lost = np.array([driver.life_lost for driver in drivers]) & after.active
            after = after._replace(terminated=after.terminated | life_lost)
        return state, self._scored(after, after.over & ~step.over)

    def cut(self, step: Step, rows: Array) -> Step:
        if not (self.resets_at_will and step.may_have(rows)):
            return step
        after = super().cut(step, rows)
        return self._scored(after, after.over & ~step.over)

    def _stack(self, step: Step, results: Sequence[Result]) -> Results:
        obs, reward, terminated, truncated, info = zip(*[r or ABSENT for r in results], strict=True)
        present = [one is not None for one in info]
        if any(one is None for one in obs):
            stand_in = next((one for one in (*obs, *step.obs) if one is not None), None)
            obs = [_first(*given, stand_in) for given in zip(obs, step.obs, strict=True)]
            info = [_first(*given) for given in zip(info, step.info, strict=True)]
        try:
            numbers = np.array([reward, terminated, truncated], float).reshape(3, len(obs))
        except (TypeError, ValueError):
            numbers = np.array([self._outcome(result or ABSENT) for result in results]).T
        if np.count_nonzero(np.isfinite(numbers)) < numbers.size:
            numbers = np.array([self._outcome(result or ABSENT) for result in results]).T
        mask = self._masks(obs, info, numbers) if self.env.spec.masks else None
        return Results(obs, info, np.array(present), numbers[0], *(numbers[1:] != 0), mask)

    def _outcome(self, result: Any) -> tuple[float, bool, bool]:
        """The slow way, for one result at a time, which takes any array of one number too."""
        try:
            reward, *ends = np.asarray(result[1], float).item(), bool(result[2]), bool(result[3])
        except (TypeError, ValueError):
            raise self._fault(
                "step should give one number as the reward, and true or false as terminated "
                f"and truncated, not {brief(result[1:4])}"
            ) from None
        if not np.isfinite(reward):
            raise self._fault(f"gave a reward of {reward}")
        return reward, *ends  # type: ignore[return-value]

    def _masks(self, obs: Sequence[Any], infos: Sequence[Any], numbers: np.ndarray) -> Array:
        """In the info or in the observation: libraries differ."""
        masks = [info.get(MASK) for info in infos]
        if isinstance(obs[0], dict) and MASK in obs[0]:
            masks = [_first(mask, seen.get(MASK)) for mask, seen in zip(masks, obs, strict=True)]
        if all(mask is None for mask in masks):
            return None
        space = self.env.actions.space
        size = int(space.n) if isinstance(space, Discrete) else 0
        legal = np.ones((len(masks), size), bool)
        for row, mask in enumerate(masks):
            if mask is not None and not numbers[1:, row].any():
                if np.shape(mask) != (size,):
                    raise self._fault(
                        f"its action mask {brief(mask)} should have one value for each Discrete "
                        "action; `masks: false` ignores it"
                    )
                legal[row] = mask
        return legal if size else None

    def _observed(self, step: Step, results: Results, rows: Array) -> Step:
        after = super()._observed(step, results, rows)
        if results.mask is not None:
            for row in np.flatnonzero(~after.legal.any(axis=1)):
                raise self._fault(f"its mask allows none of `actions` at {brief(after.obs[row])}")
        return after

    def _inputs(self, obs: Any, achieved: Array) -> Array:
        if (inputs := self._encoded(obs, achieved)) is not None:
            return inputs
        bad = next((one for one in obs if self._encoded([one], None) is None), obs)
        raise self._fault(f"gave {brief(bad)}, which is not in {brief(self.env.own_space)}")

    def _encoded(self, obs: Any, achieved: Array) -> Array:
        try:
            inputs = self.env.encoder(obs, achieved)
        except (AttributeError, LookupError, TypeError, ValueError):
            return None
        return inputs if np.count_nonzero(np.isfinite(inputs)) == inputs.size else None

    def _scored(self, step: Step, ended: np.ndarray) -> Step:
        """An episode's return is the score that its environment records, if it records one."""
        if not step.may_have(ended):
            return step
        score, drivers = step.score.copy(), self._backend.drivers
        for row in np.flatnonzero(ended)[:: self.agents]:
            team = slice(row, row + self.agents)
            if drivers and drivers[row].score is not None:
                score[team] = drivers[row].score
                continue
            if known := [s for s in map(recorded_score, step.info[team]) if s is not None]:
                score[team] = sum(known) / len(known)
                gap = abs(score[row] - step.score[row])
                self._has_own_score |= gap > ROUNDING * self._turnover[team].sum()
            self._has_lacked_score |= not known
        if self._has_own_score and self._has_lacked_score:
            raise self._fault(
                'some of its episodes end with a score in `info["episode"]["r"]` that is not the '
                "sum of their rewards, and others with none, so they cannot be compared. Record "
                "it with Gymnasium's `RecordEpisodeStatistics`, below any wrapper that changes "
                "rewards or ends episodes"
            )
        return step._replace(score=score)

    def _note(self, action: np.ndarray, step: Step) -> None:
        if self._steps == len(self._journal):
            kept = self._needed(step).reshape(-1, self.num_envs + action.size)
            self._journal, self._steps = np.pad(kept, [(0, len(kept) + 256), (0, 0)]), len(kept)
        entry, self._steps = self._journal[self._steps], self._steps + 1
        entry[: self.num_envs], entry[self.num_envs :] = self._begun, action.ravel()
        self._begun.fill(-1)

    def _needed(self, step: Step) -> np.ndarray:
        """The journal from the start of the oldest episode or, if that is not enough, all of it."""
        start = max(0, self._steps - step.time.max()) if self._backend.seeds_episodes else 0
        return self._journal[start : self._steps]

    def save(self, state: State, step: Step) -> State:
        return self._needed(step), step.episode, step.over

    def restore(self, saved: State) -> tuple[State, Step]:
        (journal, episode, over), (state, step) = saved, self.blank()
        continuous = self.env.actions.points is not None
        for entry in journal:
            step = self.begin(step, entry[: self.num_envs].astype(int))
            action = entry[self.num_envs :].reshape(self._rows, -1)
            state, step = self.step(state, step, action if continuous else action[:, 0].astype(int))
        return state, self.cut(step, over)._replace(episode=episode)

    def _fault(self, message: str) -> GuiderailError:
        return GuiderailError(f"{self.env.subject} {message}")


def _first(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)
