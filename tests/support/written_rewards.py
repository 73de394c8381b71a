"""Thirty rewards as models write them: for one step in NumPy, as in Text2Reward, and for a batch
in PyTorch, as in Eureka. Python runs them, and their source is read as formulas."""

import math

import numpy as np
import torch

WIDTHS = dict.fromkeys(["hand", "cube", "goal", "velocity", "up", "robot.base"], 3)
WIDTHS |= {"joints": 7, "turn": 4, "wanted_turn": 4, "action": 4, "actions": 4}
WIDTHS |= dict.fromkeys(["gripper", "grasped", "angle", "spin", "height", "door.hinge"], 1)


def step_reach(self, action):
    # Nearer is better, and calm is better.
    distance = np.linalg.norm(self.hand - self.cube)
    reward = -distance - 0.01 * np.sum(np.square(action))
    return reward  # noqa: RET504


def step_lift(self, action) -> float:
    """Reach, then grasp, then lift."""
    reward = 0.0
    reward += 1 - np.tanh(5.0 * np.linalg.norm(self.cube - self.hand))
    if self.grasped:
        reward += 0.25
        reward += 1 - np.tanh(5.0 * max(0.2 - self.cube[2], 0))
    return reward


def step_place(self, action):
    to_goal = np.linalg.norm(self.goal - self.cube)
    is_still = np.max(np.abs(self.joints)) <= 1.5
    if to_goal < 1.5 and is_still:
        return 5.0
    if not self.grasped:
        return -np.linalg.norm(self.hand - self.cube)
    return 2 - to_goal


def step_door(self, action):
    weight_reach, weight_open, weight_effort = 0.4, 0.5, 0.1
    reach = -np.linalg.norm(self.hand - self.robot.base, ord=1)
    opened = np.clip(self.door.hinge / (np.pi / 2), 0.0, 1.0)
    effort = -np.mean(action**2)
    return weight_reach * reach + weight_open * opened + weight_effort * effort


def step_push(self, action):
    direction = (self.goal - self.cube) / (np.linalg.norm(self.goal - self.cube) + 1e-6)
    behind = self.cube - 0.05 * direction
    return np.dot(self.velocity, direction) - np.linalg.norm(self.hand[:2] - behind[:2])


def step_pendulum(self, action):
    theta = (self.angle + math.pi) % (2 * math.pi) - math.pi
    return -(theta**2 + 0.1 * self.spin**2 + 0.001 * action[0] ** 2)


def step_lander(self, action):
    x, y, _ = self.hand
    speed = math.sqrt(self.velocity[0] ** 2 + self.velocity[1] ** 2)
    reward = -100 * math.hypot(x, y) - 100 * speed - 100 * abs(self.angle)
    reward += 10 if self.grasped else 0
    return float(reward)


def step_hopper(self, action):
    is_healthy = 0.2 < self.height < 2.0 and abs(self.angle) < 0.8
    return self.velocity[0] + float(is_healthy) - 1e-3 * np.square(action).sum()


def step_stages(self, action):
    distance = np.linalg.norm(self.hand - self.cube)
    if distance > 2.0:
        reward = -distance
    elif distance > 1.0:
        reward = -0.5 * distance + self.gripper
    else:
        reward = 1.0 - self.gripper
    return reward


def step_weights(self, action):
    weights = {"reach": 1.0, "carry": 2.0}
    parts = {}
    parts["reach"] = -weights["reach"] * np.linalg.norm(self.hand - self.cube)
    parts["carry"] = -weights["carry"] * np.linalg.norm(self.goal - self.cube)
    return sum(parts.values())


def step_target(self, action):
    above = self.cube + np.array([0.0, 0.0, 0.1])
    return np.exp(-np.sum((self.hand - above) ** 2) / 2) - 0.1 * np.abs(action[:3]).max()


def step_turn(self, action):
    alike = np.abs(np.dot(self.turn, self.wanted_turn))
    error = 2 * np.arccos(np.clip(alike, -1.0, 1.0))
    return 1.0 / (error + 0.1) - np.log(1 + np.linalg.norm(self.joints))


def step_limits(self, action):
    reward = self.velocity[0]
    for index in range(3):
        reward -= 0.1 * max(0.0, abs(self.joints[index]) - 1.0)
    return reward


def step_upright(self, action):
    tilt = np.linalg.norm(np.cross(self.up, np.array([0.0, 0.0, 1.0])))
    return -tilt + min(self.height, 1.3)


def step_heading(self, action, tolerance=0.5):
    bearing = np.arctan2(self.goal[1] - self.hand[1], self.goal[0] - self.hand[0])
    success = np.all(np.abs(self.goal - self.hand) < 3 * tolerance)
    return np.cos(bearing - self.angle) + np.where(success, 10.0, 0.0)


def batch_run(velocity: torch.Tensor, actions: torch.Tensor) -> tuple[torch.Tensor, dict]:
    forward = velocity[:, 0]
    energy = torch.sum(actions**2, dim=-1)
    reward = forward - 0.05 * energy
    return reward, {"forward": forward, "energy": energy}


def batch_balance(angle, spin):
    angle_temperature: float = 2.0
    spin_temperature = 0.1
    upright = torch.exp(-angle_temperature * torch.abs(angle))
    calm = torch.exp(-spin_temperature * spin.pow(2))
    components = {"upright": upright, "calm": calm}
    return upright + 0.5 * calm, components


def batch_reach(hand, cube, goal):
    near = 1.0 / (1.0 + torch.norm(hand - cube, p=2, dim=-1) ** 2)
    placed = torch.norm(goal - cube, dim=1) < 1.5
    reward = torch.where(placed, near + 2.0, near)
    return reward, {}


def batch_rotate(turn, wanted_turn):
    alike = torch.sum(turn * wanted_turn, dim=1).abs()
    error = 2.0 * torch.acos(torch.clamp(alike, max=1.0))
    bonus = (error < 0.5).float() * 5.0
    return torch.exp(-error / 0.5) + bonus, {"bonus": bonus}


def batch_walk(velocity, up, height):
    target = torch.tensor([1.0, 0.0, 0.0], device=velocity.device)
    tracking = torch.exp(-torch.sum(torch.square(velocity - target), dim=1) / 0.25)
    reward = tracking + 0.1 * up[..., 2]
    reward = torch.where(height < 0.3, torch.ones_like(reward) * -2.0, reward)
    return reward, {}


def batch_heading(hand, goal, velocity):
    wanted = torch.nn.functional.normalize(goal - hand, dim=-1)
    aligned = torch.nn.functional.cosine_similarity(velocity, wanted, dim=-1)
    return aligned + torch.tanh((velocity * wanted).sum(-1)), {}


def batch_masked(hand, cube, gripper):
    distance = torch.linalg.norm(hand - cube, dim=-1)
    reward = torch.zeros_like(distance)
    reward[distance < 2.0] = 1.0
    reward[(distance < 1.5) & (gripper < 0)] += 2.0
    return reward - distance, {}


def batch_limits(joints, actions):
    excess = torch.relu(joints.abs() - 0.9).mean(dim=-1)
    worst, _ = torch.max(torch.abs(actions), dim=-1)
    return -excess - 0.1 * worst, {}


def batch_drawer(hand, cube, height):
    offset = hand - cube
    distance = torch.sqrt((offset**2).sum(dim=-1) + 1e-8)
    around = torch.logical_and(offset[:, 2] > 0, offset[:, 1].abs() < 1).to(torch.float32)
    return torch.sigmoid(10 * (0.1 - distance)) + around * height.clamp(0.0, 0.4), {}


def batch_hover(hand, goal, up, spin):
    position = 1.0 / (1.0 + torch.norm(goal - hand, dim=-1).square())
    level = 1.0 / (1.0 + (1 - up[:, 2]) ** 2)
    calm = 1.0 / (1.0 + spin * spin)
    return position + position * (level + calm), {}


def batch_nearest(hand, cube, goal):
    distances = torch.stack([(hand - cube).norm(dim=-1), (hand - goal).norm(dim=-1)], dim=-1)
    return -distances.min(dim=-1).values, {}


def batch_plane(hand, goal, velocity):
    gap = torch.norm(goal[:, :2] - hand[:, :2], dim=-1, keepdim=True)
    direction = (goal[:, :2] - hand[:, :2]) / (gap + 1e-6)
    progress = torch.sum(direction * velocity[:, 0:2], dim=-1)
    return torch.min(progress, torch.tensor(1.0)) - gap.squeeze(-1), {}


def batch_alive(height, angle, velocity):
    fallen = (height < -0.5) | (angle.abs() > math.pi / 3)
    alive = torch.where(~fallen, torch.full_like(height, 2.0), torch.zeros_like(height))
    return alive + torch.log1p(torch.clamp_min(velocity[:, 0], 0.0)), {}


def batch_normalised(velocity):
    forward = velocity[:, 0]
    return (forward - forward.mean()) / (forward.std() + 1e-8), {}


def batch_helper(hand, cube, goal):
    def closeness(first, second):
        return 1 - torch.tanh(torch.norm(first - second, dim=-1))

    return closeness(hand, cube) + closeness(cube, goal), {}


REWARDS = {name: own for name, own in globals().items() if name.startswith(("step_", "batch_"))}
