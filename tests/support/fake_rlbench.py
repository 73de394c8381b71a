"""A fake of the parts of RLBench and PyRep that the adapter uses. It has no physics.

Names, arguments, defaults and the order of effects were checked against RLBench at 02720bb. The
sizes are made up. A pose is x, y, z and then a quaternion x, y, z, w.
"""

import sys
from enum import Enum
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import SimpleNamespace

import numpy as np
from scipy.spatial.transform import RigidTransform, Rotation

GROCERIES = "crackers chocolate_jello strawberry_jello soup tuna spam coffee mustard sugar"
SHOULDER, REACH, STRIDE, GRIP = np.array([-0.27, 0, 1.08]), 1.0, 0.02, 0.03
WORLD = {}  # for each name: its parent's name or None, and its place in that frame


def placed(position, **degrees):
    turn = Rotation.from_euler("".join(degrees) or "z", [*degrees.values()] or [0], degrees=True)
    return RigidTransform.from_components(position, turn)


def from_pose(pose):
    return RigidTransform.from_components(pose[:3], Rotation.from_quat(pose[3:]))


MODELS = {
    "take_lid_off_saucepan": {"saucepan_lid_grasp_point": ("base", placed([0, 0, 0.1]))},
    "open_drawer": {
        "drawer_frame": ("base", placed([0, 0.3, 0.3])),
        "waypoint_anchor_middle": ("drawer_frame", placed([0, -0.15, 0], x=-90)),
        "waypoint2": ("drawer_frame", placed([0, -0.35, 0], x=-90)),
    },
    "put_groceries_in_cupboard": {
        "boundary_root": ("base", placed([0, 0, 0])),
        "cupboard": ("boundary_root", placed([0.38, 0, 0.55], z=170)),
        "waypoint1": ("base", placed([9, 0, 0])),  # out of reach, until a task moves it
        "chocolate_jello_grasp_point": ("chocolate_jello", placed([0, 0, 0.02])),
        "waypoint4": ("cupboard", placed([0.08, 0, 0], x=-90, z=90)),
        **dict.fromkeys(GROCERIES.split(), ("base", placed([0, 0, 0.05]))),
    },
}


class InvalidActionError(Exception):
    pass


class Object:
    def __init__(self, name_or_handle):
        if name_or_handle not in WORLD:
            raise RuntimeError(f"Handle {name_or_handle} does not exist.")
        self.name = name_or_handle

    @property
    def place(self):
        parent, local = WORLD[self.name]
        return Object(parent).place * local if parent else local

    def put(self, place, parent):
        WORLD[self.name] = parent, Object(parent).place.inv() * place if parent else place

    def get_pose(self, relative_to=None):
        return np.array([*self.place.translation, *self.place.rotation.as_quat()])

    def set_pose(self, pose, relative_to=None, reset_dynamics=True):
        self.put(from_pose(pose), WORLD[self.name][0])

    def get_bounding_box(self):
        return [-0.017, 0.017, -0.035, 0.035, -0.045, 0.045]

    def remove(self):
        del WORLD[self.name]

    def gap(self):
        return np.linalg.norm(self.place.translation - Object("tip").place.translation)


class Shape(Object):
    pass


class Dummy(Object):
    pass


class SpawnBoundary:
    def __init__(self, boundaries):
        (self.area,) = boundaries

    def clear(self):
        pass

    def sample(self, obj, min_rotation=(0, 0, -3.14), max_rotation=(0, 0, 3.14)):
        """The fake arm is clumsy, so it turns things by a ninth of what is asked."""
        x, y = self.area.place.translation[:2] + np.random.uniform(-0.05, 0.05, 2)
        yaw = np.degrees(np.random.uniform(min_rotation[2], max_rotation[2])) / 9
        obj.put(placed([x, y, obj.place.translation[2]], z=yaw), WORLD[obj.name][0])


class Arm:
    trembles = touches = False  # for tests to set
    target = None

    def check_arm_collision(self, obj=None):
        return self.touches


class Gripper:
    is_open, grasped = True, ()

    def get_grasped_objects(self):
        return list(self.grasped)


class ObservationConfig:
    def __init__(self, *, gripper_touch_forces=False):
        self.gripper_touch_forces, self.cameras = gripper_touch_forces, True

    def set_all_low_dim(self, value):
        self.gripper_touch_forces = value

    def set_all_high_dim(self, value):
        self.cameras = value


class RelativeFrame(Enum):
    WORLD, EE = 0, 1


class EndEffectorPoseViaIK:
    def __init__(self, absolute_mode=True, frame=RelativeFrame.WORLD, collision_checking=False):
        assert (absolute_mode, frame) == (False, RelativeFrame.WORLD), "all that the fake can do"

    def action(self, scene, action):
        if np.shape(action) != (7,) or not np.isclose(np.linalg.norm(action[3:]), 1):
            raise InvalidActionError("should be a position and a unit quaternion")
        arm, now = scene.robot.arm, Object("tip").place
        position = now.translation + action[:3]
        if np.linalg.norm(position - SHOULDER) > REACH:
            raise InvalidActionError("no inverse kinematics")
        turn = Rotation.from_quat(action[3:]) * now.rotation
        arm.target = RigidTransform.from_components(position, turn)
        while arm.target is not None or arm.trembles:
            scene.step()


class Discrete:
    def __init__(self, attach_grasped_objects=True, detach_before_open=True):
        self.attaches = attach_grasped_objects

    def action(self, scene, action):
        (wanted,), gripper = action > 0.5, scene.robot.gripper
        if wanted == gripper.is_open:
            return
        for thing in gripper.grasped:
            thing.put(thing.place, "base")
        near = [thing for thing in scene.task.get_graspable_objects() if thing.gap() < GRIP]
        gripper.is_open, gripper.grasped = wanted, near if self.attaches and not wanted else ()
        for thing in gripper.grasped:
            thing.put(thing.place, "tip")


class MoveArmThenGripper:
    def __init__(self, arm_action_mode, gripper_action_mode):
        self.arm_action_mode, self.gripper_action_mode = arm_action_mode, gripper_action_mode

    def action(self, scene, action):
        self.arm_action_mode.action(scene, np.array(action[:7]))
        self.gripper_action_mode.action(scene, np.array(action[7:]))


class Task:
    def __init__(self, pyrep, robot, name=None):
        self.robot, self.name, self._graspable_objects = robot, name or self.NAME, []

    def init_task(self):
        pass

    def init_episode(self, index):
        return ["a description"]

    def variation_count(self):
        return 1

    def is_static_workspace(self):
        return False

    def boundary_root(self):
        return Dummy("base")

    def base_rotation_bounds(self):
        return (0, 0, -3.14), (0, 0, 3.14)

    def register_graspable_objects(self, objects):
        self._graspable_objects = objects

    def get_graspable_objects(self):
        return self._graspable_objects

    def validate(self):
        if "waypoint1" in WORLD and Dummy("waypoint1").gap() > 2 * REACH:
            raise RuntimeError("its waypoints were not placed")

    def step(self):
        pass

    def success(self):
        """All of no conditions are met."""
        return True, True


class TakeLidOffSaucepan(Task):
    NAME = "take_lid_off_saucepan"

    def init_task(self):
        self.register_graspable_objects([Shape("saucepan_lid_grasp_point")])

    def success(self):
        met = any(lid.get_pose()[2] > 0.93 for lid in self.robot.gripper.grasped)
        return met, met


class OpenDrawer(Task):
    NAME = "open_drawer"

    def variation_count(self):
        return 3

    def init_episode(self, index):
        self.index, self.out = index, 0
        return super().init_episode(index)

    def pinched(self):
        return not self.robot.gripper.is_open and Dummy("waypoint_anchor_middle").gap() < GRIP

    def step(self):
        if not self.robot.gripper.is_open and Dummy("waypoint_anchor_middle").gap() < 2 * GRIP:
            tip = Shape("drawer_frame").place.inv().apply(Object("tip").place.translation)
            self.out = np.clip(-0.15 - tip[1], 0, 0.22)
            handle = placed([0, -0.15 - self.out, 0], x=-90)
            WORLD["waypoint_anchor_middle"] = "drawer_frame", handle

    def success(self):
        met = self.index == 1 and self.out > 0.15
        return met, met


class Scene:
    def __init__(self, robot, obs_config):
        self.robot, self.config, self.steps = robot, obs_config, 0

    def step(self):
        self.steps += 1
        arm, tip = self.robot.arm, Object("tip")
        if arm.target is not None:
            gap = arm.target.translation - tip.place.translation
            strides = max(1, np.linalg.norm(gap) / STRIDE)
            position = tip.place.translation + gap / strides
            tip.put(RigidTransform.from_components(position, arm.target.rotation), None)
            arm.target = None if strides == 1 else arm.target
        self.task.step()

    def get_observation(self):
        assert not self.config.cameras, "five cameras would be rendered at every step"
        pinched = isinstance(self.task, OpenDrawer) and self.task.pinched()
        return SimpleNamespace(
            gripper_pose=Object("tip").get_pose(),
            gripper_open=float(self.robot.gripper.is_open),
            joint_velocities=np.zeros(7),
            gripper_touch_forces=np.full(6, 1.0 * pinched)
            if self.config.gripper_touch_forces
            else None,
        )


class TaskEnvironment:
    def __init__(self, scene, task, action_mode):
        self._scene, self._task, self._action_mode = scene, task, action_mode
        self._variation_number, self._first = 0, None
        scene.task = task
        WORLD.clear()
        WORLD.update(MODELS[task.name], base=(None, placed([0.25, 0, 0.75])))
        WORLD["workspace"] = WORLD["base"]
        WORLD["tip"] = None, placed([0.28, 0, 1.47], y=180)

    def set_variation(self, v):
        assert v < self._task.variation_count()
        self._variation_number = v

    def reset(self, demo=None):
        if self._first is None:
            self._task.init_task()
            self._first = dict(WORLD)
        WORLD.update(self._first)
        self._scene.robot.gripper.is_open, self._scene.robot.gripper.grasped = True, ()
        descriptions = self._task.init_episode(self._variation_number)
        if not self._task.is_static_workspace():
            root, turns = self._task.boundary_root(), self._task.base_rotation_bounds()
            SpawnBoundary([Shape("workspace")]).sample(root, *turns)
        self._task.validate()
        return descriptions, self.get_observation()

    def get_observation(self):
        return self._scene.get_observation()

    def step(self, action):
        if self._first is None:
            raise RuntimeError("Call 'reset' before calling 'step' on a task.")
        self._action_mode.action(self._scene, action)
        success, terminate = self._task.success()
        return self.get_observation(), float(success), terminate


class Environment:
    def __init__(self, action_mode, dataset_root="", obs_config=None, headless=False):
        assert headless
        self._action_mode, self._obs_config, self._scene = action_mode, obs_config, None

    def launch(self):
        if self._scene:
            raise RuntimeError("Already called launch!")
        self._scene = Scene(SimpleNamespace(arm=Arm(), gripper=Gripper()), self._obs_config)

    def shutdown(self):
        self._scene = None

    def get_task(self, task_class):
        task = task_class(None, self._scene.robot)
        return TaskEnvironment(self._scene, task, self._action_mode)


MODULES = {
    "pyrep": (),
    "pyrep.objects": (),
    "pyrep.objects.dummy": (Dummy,),
    "pyrep.objects.shape": (Shape,),
    "rlbench": (),
    "rlbench.action_modes": (),
    "rlbench.action_modes.action_mode": (MoveArmThenGripper,),
    "rlbench.action_modes.arm_action_modes": (EndEffectorPoseViaIK, RelativeFrame),
    "rlbench.action_modes.gripper_action_modes": (Discrete,),
    "rlbench.backend": (),
    "rlbench.backend.exceptions": (InvalidActionError,),
    "rlbench.backend.spawn_boundary": (SpawnBoundary,),
    "rlbench.backend.task": (Task,),
    "rlbench.environment": (Environment,),
    "rlbench.observation_config": (ObservationConfig,),
    "rlbench.tasks": (OpenDrawer, TakeLidOffSaucepan),
}


def install(monkeypatch):
    for name, contents in MODULES.items():
        module = module_from_spec(ModuleSpec(name, None, is_package=True))
        vars(module).update({part.__name__: part for part in contents})
        monkeypatch.setitem(sys.modules, name, module)
