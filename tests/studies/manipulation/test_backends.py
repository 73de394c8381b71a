import sys
from itertools import zip_longest

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from guiderail.envs.manipulation.backends.opening import sapien_scene
from guiderail.envs.manipulation.dense import dense_reward
from guiderail.envs.manipulation.episode import Episodes
from guiderail.envs.manipulation.geometry import X, Y, Z, length, turn_between
from guiderail.envs.manipulation.tasks import TASKS
from guiderail.studies.manipulation.guidance.plan import at_rest
from guiderail.studies.manipulation.guidance.scripted import scripted_plan
from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes, case
from guiderail.studies.manipulation.learning.control.trials import plan_alone, routes
from support import fake_rlbench

STOCK = [name for name, task in TASKS.items() if not task.from_rlbench]
EVERY = [(name, False) for name in TASKS] + [(name, True) for name in TASKS if name not in STOCK]
STILL = np.array([0, 0, 0, 0, 0, 0, 1.0])


def by_script(problem, scene, seeds):
    """With the first mode of each step."""
    episodes = GuidedEpisodes(problem, scene, plan := scripted_plan(problem.task))
    return [plan_alone(episodes, seed, routes(plan)[0]) for seed in seeds]


def numbers(sight):
    poses = (sight.tool, *sight.things.values())
    return np.concatenate([*(part for pose in poses for part in pose), sight.gripper])


@pytest.mark.parametrize(("task", "fake"), EVERY)
class TestTheContractOfEveryBackend:
    def test_a_seed_fixes_the_start_whatever_came_before(self, opened, task, fake):
        problem, scene = opened(task, fake)
        first = scene.reset(7)
        by_script(problem, scene, [1])
        again = scene.reset(7)
        assert numbers(again) == pytest.approx(numbers(first), abs=1e-6)
        assert not any((again.held, again.success, again.collided, again.unreachable))
        assert numbers(scene.reset(8)) != pytest.approx(numbers(first), abs=1e-3)
        assert (list(first.things), first.speeds.shape) == (list(TASKS[task].things), (7,))
        assert first.tool.axis(Z)[2] < 0.2, "the gripper starts level, or pointing down"

    def test_every_object_is_placed_at_random(self, opened, task, fake):
        _, scene = opened(task, fake)
        starts = [scene.reset(seed).things for seed in range(6)]
        for name in TASKS[task].things:
            assert np.ptp([things[name].p for things in starts], axis=0).max() > 0.01, name

    def test_a_command_moves_and_turns_the_tool_in_the_worlds_frame(self, opened, task, fake):
        _, scene = opened(task, fake)
        for at, way in enumerate((X, Y, Z, X, Y, Z)):
            start = scene.reset(0).tool
            for _ in range(3):
                tool = scene.step(STILL + 0.3 * np.eye(7)[at]).tool
            # ManiSkill turns against its command, and RLBench with it.
            turn = turn_between(start.q, tool.q) * (1 if fake else -1)
            change = tool.p - start.p if at < 3 else turn
            assert change @ way > max(0.01, 0.9 * length(change))

    def test_an_empty_gripper_closes_and_opens_and_holds_nothing(self, opened, task, fake):
        _, scene = opened(task, fake)
        wide = scene.reset(0).gripper
        for command, share in ((-STILL, 0), (STILL, 1)):
            *_, sight = (scene.step(command) for _ in range(8))
            assert sight.gripper / wide == pytest.approx(share, abs=0.1)
            assert not any((sight.held, sight.success))

    def test_the_scripted_plan_picks_and_wins_where_a_plan_can(self, opened, task, fake):
        endings = by_script(*opened(task, fake), range(8))
        assert sum(ending.picked for ending in endings) >= 3
        if task not in ("stack_cube", "peg_insert"):
            assert sum(ending.why == "success" for ending in endings) >= 6


@pytest.mark.parametrize("task", TASKS)
def test_objects_lie_as_a_plans_checks_assume(opened, task):
    _, scene = opened(task)
    usual = at_rest(TASKS[task])
    for seed in range(20):
        for name, pose in scene.reset(seed).things.items():
            turn = turn_between(usual[name].q, pose.q)
            assert length(turn[:2]) < 1e-3
            assert abs(turn[2]) <= TASKS[task].things[name].spread + 1e-3


@pytest.mark.parametrize(
    ("task", "size"), [("pick_cube", 42), ("stack_cube", 46), ("peg_insert", 46)]
)
def test_observations_have_the_papers_sizes(opened, task, size):
    episodes = GuidedEpisodes(*opened(task), scripted_plan(task))
    assert episodes.reset(0, lambda *_: 0).shape == (size,)
    assert len(episodes.clone_input(episodes.now)) == size - 14


def stock_scene(problem):
    """Stepped by ManiSkill itself, which also says what it makes of each state."""
    scene = sapien_scene(problem, reward_mode="normalized_dense")
    scene.verdicts = []

    def step(command):
        _, reward, _, _, info = scene.env.step(command.astype(np.float32))
        env, sight = scene.env, scene.look()
        grasped = next(getattr(env, n) for n in ("cube", "cubeA", "peg") if hasattr(env, n))
        theirs = info["success"].item(), env.agent.is_grasping(grasped).item(), reward.item()
        scene.verdicts.append((sight, theirs))
        return sight

    scene.step = step
    return scene


@pytest.mark.slow
@pytest.mark.parametrize("task", STOCK)
def test_the_direct_step_and_its_verdicts_are_maniskills(opened, task):
    problem, direct = opened(task)
    stock, rng = stock_scene(problem), np.random.default_rng(0)
    stock.reset(3), direct.reset(3)
    for command in rng.uniform(-1.3, 1.3, (10, 7)) + 0.5 * np.eye(7)[2]:
        assert numbers(direct.step(command)) == pytest.approx(
            numbers(stock.step(command)), abs=1e-3
        )
    by_script(problem, stock, range({"pick_cube": 2, "stack_cube": 6, "peg_insert": 1}[task]))
    if task == "peg_insert":  # which no plan alone gets into the hole
        stock.env.peg.set_pose(stock.env.goal_pose)
        stock.step(STILL)
    for sight, theirs in stock.verdicts:
        ours = sight.success, sight.held, dense_reward(task, sight, sight)
        assert ours == pytest.approx(theirs, abs=1e-4)
    assert np.any([theirs[:2] for _, theirs in stock.verdicts], axis=0).all()


@pytest.fixture
def tries(opened, reference_plan):
    def endings(task, count, *names, stock=False):
        (problem, scene), plan = opened(task), reference_plan(task)
        episodes = GuidedEpisodes(problem, stock_scene(problem) if stock else scene, plan)
        modes = [[mode.name for mode in step.modes] for step in plan.steps]
        route = [of_step.index(name) if name else 0 for of_step, name in zip_longest(modes, names)]
        found = [plan_alone(episodes, case("check", 0, at), route) for at in range(count)]
        won = sum(ending.why == "success" for ending in found)
        return won / count, sum(ending.picked for ending in found) / count, found

    return endings


@pytest.mark.slow
@pytest.mark.reference
def test_manipulation_pick_cube_by_the_reference_plan_with_either_step(tries):
    direct, _, endings = tries("pick_cube", 100)
    assert direct >= 0.85
    stock = tries("pick_cube", 20, stock=True)[0]  # the first of the same cases
    assert abs(np.mean([end.why == "success" for end in endings[:20]]) - stock) <= 0.05


@pytest.mark.slow
@pytest.mark.reference
@pytest.mark.parametrize(
    ("task", "count", "modes", "success", "picks"),
    [
        ("stack_cube", 100, (), (0, 0.15), (0.55, 0.9)),
        ("peg_insert", 50, ("tail",), (0, 0.1), (0.6, 1)),
        ("peg_insert", 10, ("head",), (0, 0), (0, 1)),
        ("take_lid", 20, (), (0.7, 1), (0.7, 1)),
        ("open_drawer", 20, (), (0.8, 1), (0.8, 1)),
        ("put_box", 20, ("side", "upright"), (0.8, 1), (0.8, 1)),
        ("put_box", 20, ("top", "upright"), (0, 0.1), (0.8, 1)),
    ],
)
def test_manipulation_by_the_reference_plans(tries, task, count, modes, success, picks):
    won, picked, endings = tries(task, count, *modes)
    assert success[0] <= won <= success[1]
    assert picks[0] <= picked <= picks[1]
    if "top" in modes:
        assert sum(ending.why == "collision" for ending in endings) >= 18


def test_rlbench_ends_an_episode_that_it_cannot_reach_or_that_collides(opened, monkeypatch):
    episodes = Episodes(*opened("put_box", fake=True))
    episodes.reset(0, None)
    while not episodes.ending:
        _, reward = episodes.step(np.ones(7))
    assert (episodes.ending.why, reward) == ("unreachable", -10)
    monkeypatch.setattr(fake_rlbench.Arm, "touches", True)
    episodes.reset(0, None)
    assert (episodes.step(STILL)[1], episodes.ending.why) == (-10, "collision")


def test_rlbench_gives_up_on_a_move_that_never_settles(opened, monkeypatch):
    _, scene = opened("take_lid", fake=True)
    scene.reset(0)
    monkeypatch.setattr(fake_rlbench.Arm, "trembles", True)
    before = scene._task._scene.steps
    assert scene.step(-STILL).gripper == [0]
    assert scene._task._scene.steps - before == 50


def test_rlbench_is_left_with_one_box_and_a_lowered_cupboard_that_moves(opened):
    (_, scene), places = opened("put_box", fake=True), []
    for seed in range(10):
        box = scene.reset(seed).things["box"]
        yaw = Rotation.from_quat(box.q, scalar_first=True).as_rotvec(degrees=True)[2]
        assert -30 <= yaw <= 0
        assert max(abs(box.p[:2] - (0.2, 0))) <= 0.1 + 1e-9
        x, y, *rest = fake_rlbench.Shape("cupboard").get_pose()
        assert np.abs(rest) == pytest.approx([1.2, 0, 0, 1, 0])
        places.append((x, y))
    depths, sides = np.transpose(places)
    assert 0.58 - 1e-9 <= depths.min() < depths.max() == pytest.approx(0.62)
    assert np.ptp(sides) > 0.05
    assert fake_rlbench.WORLD.keys() & {*fake_rlbench.GROCERIES.split()} == {"chocolate_jello"}


@pytest.mark.slow
def test_a_scene_loads_no_libgl_and_needs_no_vulkan_device(project, maniskill):
    program = """
from guiderail.envs.manipulation.backends.opening import open_scene
from guiderail.studies.manipulation.animation import find_renderer
from guiderail.envs.manipulation.tasks import Problem
import cv2
open_scene(Problem("pick_cube", "maniskill")).reset(0)
print(open("/proc/self/maps").read(), "renderer:", find_renderer())
"""
    project.env = {"VK_ICD_FILENAMES": str(project / "none.json")}
    printed = project.run(sys.executable, "-c", program)
    assert "libsapien" in printed
    assert "libGL" not in printed
    assert "renderer: None" in printed
