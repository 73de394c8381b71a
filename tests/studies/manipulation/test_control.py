import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from guiderail.envs.manipulation.backends.scene import LOOSE, Sight
from guiderail.envs.manipulation.geometry import Pose, X, Z, turn_between, turn_by
from guiderail.envs.manipulation.tasks import TASKS, Problem
from guiderail.studies.manipulation.guidance.scripted import scripted_plan
from guiderail.studies.manipulation.learning.control.episode import PURPOSES, GuidedEpisodes, case
from guiderail.studies.manipulation.learning.control.follower import Follower
from guiderail.studies.manipulation.learning.control.goals import POINTING_DOWN, goal_of
from guiderail.studies.manipulation.learning.control.modes import Explorer, chances
from guiderail.studies.manipulation.learning.settings import Choosing

vectors = st.tuples(*[st.floats(-3, 3)] * 3).map(np.array)
poses = st.builds(Pose, vectors, vectors.map(turn_by))


@given(vectors, vectors, vectors)
def test_the_geometry_is_scipys(first, second, point):
    one, other = Rotation.from_rotvec(first), Rotation.from_rotvec(second)
    frame, inner = Pose(point, turn_by(first)), Pose(second, turn_by(second))
    assert frame.point(second) == pytest.approx(point + one.apply(second))
    assert frame.relative(frame.carry(inner)).p == pytest.approx(second, abs=1e-9)
    turn = turn_between(frame.q, inner.q)
    assert (Rotation.from_rotvec(turn) * one).approx_equal(other, atol=1e-7)
    assert np.linalg.norm(turn) <= math.pi + 1e-9


@given(poses, poses, poses)
def test_a_transports_goal_brings_the_held_object_to_its_target(tool, peg, hole):
    frames = {"peg": peg, "hole": Pose(hole.p, turn_by(hole.p[0] * Z))}
    goal = goal_of(TASKS["peg_insert"], scripted_plan("peg_insert").steps[1].modes[0], tool, frames)
    arrived = frames["hole"].carry(goal.pose).carry(tool.relative(peg))
    assert arrived.point(0.06 * X) == pytest.approx(hole.p, abs=1e-6)
    assert arrived.axis(X) == pytest.approx(frames["hole"].axis(X), abs=1e-6)
    assert arrived.axis(Z) == pytest.approx(Z, abs=1e-6)


def sight(tool, cube=(0, 0, 0.02), held=False, yaw=0.0):
    things = {"cube_a": Pose(np.array(cube)), "cube_b": Pose(np.array([0.2, 0, 0.02]))}
    hand = Pose(np.array(tool), turn_by(yaw * Z)).carry(Pose(np.zeros(3), POINTING_DOWN))
    return Sight(hand, np.zeros(2), 0.1 * np.eye(7)[0], things, 0 if held else LOOSE, False)


def test_the_controller_gates_the_gripper_and_pays_as_the_paper_does():
    follower = Follower(Problem("stack_cube", "maniskill"), 0.04)
    pick, place = scripted_plan("stack_cube").steps
    far = follower.begin(pick, pick.modes[0], sight((0.1, 0, 0.32), yaw=0.1))
    assert far.motion == pytest.approx([-0.5, 0, -1, 0, 0, 0.5])
    error = math.hypot(0.1, 0.3) + 0.1 * math.sin(0.05)
    assert far.reward == pytest.approx(-math.tanh(10 * error) - math.tanh(0.3))

    def gripper(aim, gate, *where, **more):
        cue = follower.follow(aim, sight(*where, **more), gate)
        return cue.gate, cue.forced, cue.scripted, cue.done

    assert gripper(far.aim, False, (0, 0, 0.06)) == (False, 1, 1, False)
    assert gripper(far.aim, False, (0, 0, 0.04)) == (True, None, 1, False)
    assert gripper(far.aim, True, (0, 0, 0.3)) == (True, None, 1, False)
    assert gripper(far.aim, True, (0, 0, 0.025)) == (True, None, -1, False)
    lifted = (0, 0, 0.07), (0, 0, 0.07)
    assert gripper(far.aim, True, *lifted, held=True) == (True, -1, -1, True)

    carrying = follower.begin(place, place.modes[0], sight(*lifted, held=True))
    assert carrying.goal.p == pytest.approx([0.2, 0, 0.06])
    assert carrying.motion[:3] == pytest.approx([1, 0, 0.15]), "it lines up 0.04 above"
    assert gripper(carrying.aim, False, *lifted, held=True) == (False, -1, -1, False)
    assert gripper(carrying.aim, False, (0.2, 0, 0.11), held=True) == (True, None, 1, False)
    assert gripper(carrying.aim, False, *lifted) == (False, 1, 1, False)


def test_an_action_corrects_the_command_and_valuing_a_mode_changes_nothing(opened):
    plan = scripted_plan("put_box")
    episodes, offered = GuidedEpisodes(*opened("put_box", fake=True), plan), []
    for mode in (0, 1):
        seen = episodes.reset(5, lambda _, views, mode=mode: offered.append(views) or mode)
        assert np.array_equal(seen, offered[0][mode])
    assert np.array_equal(*offered)
    motion = episodes.now.motion
    episodes.step(np.full(7, -0.4))
    assert episodes.commands[0] == pytest.approx([*(motion - 0.2), 1])


def test_modes_are_drawn_by_value_and_uncertainty():
    assert chances(np.array([0.2, 0]), np.ones(2), 5) == pytest.approx([0.7311, 0.2689], abs=1e-4)
    assert chances(np.zeros(2), np.array([0.2, 0.6]), 5) == pytest.approx([0.25, 0.75])
    assert chances(np.array([1e9, 0]), np.ones(2), 1)[0] == pytest.approx(1 / (1 + math.exp(-2)))
    settings = Choosing(beta=50, uniform_episodes=1, decay=0.5, floor=0.2)
    explorer = Explorer(settings, [np.ones(2)], np.random.default_rng(0))
    first, *later = (explorer.choose(float, episode, 0, [0, 1]) for episode in range(5))
    assert explorer.used_chances[0][0].tolist() == [0.5, 0.5]
    assert later == [1] * 4
    assert explorer.uncertainty[0].tolist() == [1 if first else 0.5, 0.2]


def test_no_test_case_is_met_in_training():
    drawn = [{case(purpose, seed, n) for seed in (0, 1) for n in range(99)} for purpose in PURPOSES]
    assert len(set.union(*drawn)) == len(PURPOSES) * 2 * 99
