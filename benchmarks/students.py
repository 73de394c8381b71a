"""What a student keeps of its guide's gain, and what it costs.

The model is a mock, which reads the numbers in a question and answers by the task's rule.
"""

import re
import time
import tracemalloc
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from harness import command_line, report

from guiderail.envs import Task, craftax_classic, lunar_lander, mountain_car
from guiderail.experiment import PPO, Arm, run_arm
from guiderail.experiment.runs import TRIAL_SHARE, trials
from guiderail.llm.question import Question, Scores

SEEDS = 10


def describe(observation: Sequence[float]) -> str:
    return f"<{' '.join(f'{number:.5f}' for number in observation)}>"


class MockModel:
    def __init__(self, rule: Callable[[Sequence[float]], str]) -> None:
        self._rule = rule

    def choose(self, questions: Sequence[Question]) -> list[Scores]:
        def scores(question: Question) -> Scores:
            right = self._rule([*map(float, re.findall("<(.*)>", question.text)[-1].split())])
            return Scores(tuple(float(choice == right) for choice in question.choices))

        return [*map(scores, questions)]


def balance(seen: Sequence[float]) -> str:
    place, speed, angle, spin = seen
    return "right" if 0.1 * place + 0.3 * speed + 5 * angle + spin > 0 else "left"


def swing(seen: Sequence[float]) -> str:
    return "right" if seen[5] > 0 else "left"


CAR = {"push left": [-1], "push right": [1]}
# Each with its actions, its rule, and a budget at which PPO alone has not yet learned it.
TASKS = {
    "LunarLander-v3": (lunar_lander.ACTIONS, lunar_lander.rule, 30_000),
    "MountainCarContinuous-v0": (CAR, mountain_car.rule, 10_000),
    "CartPole-v1": (("left", "right"), balance, 3_000),
    "Acrobot-v1": (("left", "rest", "right"), swing, 3_000),
}


def task_of(name: str, tiny: bool) -> Task:
    actions, rule, _ = TASKS[name]
    words = {"instruction": "Do well.", "actions": actions, "describe": describe, "rule": rule}
    return Task(environment=name, **words, samples=200 if tiny else 20_000)


def advised(task: Task, arm: Arm, steps: int) -> Arm:
    """With the advice that all its seeds share."""
    mechanism = arm.mechanism_on(task, **trials(task, arm, PPO.usual(steps // TRIAL_SHARE)))
    return replace(arm, advice=arm.advise(mechanism, 0))


def student(task: Task, mechanism: str, questions: int, steps: int) -> Arm:
    model: Any = MockModel(task.rule)
    return advised(task, Arm("model", mechanism, {"questions": questions}, model), steps)


def mean_return(task: Task, arm: Arm, steps: int, seeds: int) -> float:
    runs = (run_arm(task, arm, PPO.usual(steps), seed) for seed in range(seeds))
    return float(np.mean([run.test(10)["return"].mean() for run in runs]))


def gain(tiny: bool) -> None:
    for name in list(TASKS)[: 1 if tiny else None]:
        task, size = task_of(name, tiny), (1024, 1) if tiny else (TASKS[name][2], SEEDS)
        unguided = mean_return(task, Arm(), *size)
        arms = student(task, "prior", 10 if tiny else 300, size[0]), Arm("scripted")
        ours, rule = (mean_return(task, arm, *size) - unguided for arm in arms)
        unit = f"gain in return after {size[0]:,} steps, with 300 questions"
        report(f"students/{name}", unit, ours, rule, "the rule at every step", unguided=unguided)


def growth(tiny: bool) -> None:
    """Of getting the advice and fitting its student, with a model that takes no time."""
    task, steps = task_of("LunarLander-v3", tiny), 1024 if tiny else 20_000

    def cost(questions: int) -> tuple[float, float]:
        tracemalloc.start()
        start, arm = time.process_time(), student(task, "prior", questions, steps)
        arm.guidance(arm.mechanism_on(task), 0)
        found = time.process_time() - start, tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        return found

    fewer = 10 if tiny else 300
    cost(fewer + 1)  # which compiles
    for unit, few, many in zip(("CPU-seconds", "MB"), cost(fewer), cost(10 * fewer), strict=True):
        peer = f"ten times those of {fewer} questions"
        report("students/growth", unit, many, 10 * few, peer, lower_is_better=True)


def speed(tiny: bool) -> None:
    """Of whole runs on Craftax-Classic, after one that compiles."""
    if tiny:
        return
    words = {key: getattr(craftax_classic, key) for key in ("describe", "rule")}
    name, steps = "craftax:Craftax-Classic-Symbolic-v1", 200_000
    task = Task(environment=name, actions=craftax_classic.ACTIONS, **words, samples=4000)

    def of(arm: Arm) -> float:
        run_arm(task, arm, PPO.usual(1024), 0)
        start = time.process_time()
        return run_arm(task, arm, PPO.usual(steps), 1).steps / (time.process_time() - start)

    guided = advised(task, Arm("scripted", keys={"questions": 40}), steps)
    report("students/craftax", "steps a CPU-second", of(guided), of(Arm()), "our PPO, unguided")


PARTS: dict[str, Callable[[bool], None]] = {part.__name__: part for part in (gain, growth, speed)}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    given = parser.parse_args()
    for part in given.parts or PARTS:
        PARTS[part](given.tiny)


if __name__ == "__main__":
    main()
