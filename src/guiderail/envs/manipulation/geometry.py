"""Poses, in metres and radians. A quaternion is (w, x, y, z).

What runs at every step works on plain floats: SciPy's rotations would cost as much as the physics.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating]
Quaternion = tuple[float, float, float, float]

UNTURNED: Quaternion = (1.0, 0.0, 0.0, 0.0)
X, Y, Z = np.eye(3)


def length(vector: Array) -> float:
    return math.hypot(*vector.tolist())


def product(first: Quaternion, second: Quaternion) -> Quaternion:
    (a, b, c, d), (w, x, y, z) = first, second
    return (
        a * w - b * x - c * y - d * z,
        a * x + b * w + c * z - d * y,
        a * y - b * z + c * w + d * x,
        a * z + b * y - c * x + d * w,
    )


def inverse(turn: Quaternion) -> Quaternion:
    w, x, y, z = turn
    return w, -x, -y, -z


def rotate(turn: Quaternion, vector: Array) -> Array:
    x, y, z = vector.tolist()
    return np.array(product(product(turn, (0.0, x, y, z)), inverse(turn))[1:])


def turn_by(vector: Array) -> Quaternion:
    """From a rotation vector."""
    angle, (x, y, z) = length(vector), vector.tolist()
    scale = math.sin(angle / 2) / angle if angle else 0.0
    return math.cos(angle / 2), scale * x, scale * y, scale * z


def turn_between(start: Quaternion, end: Quaternion) -> Array:
    """The shortest way, as a rotation vector in the world's frame."""
    w, *axis = product(end, inverse(start))
    sine = math.hypot(*axis)
    scale = math.copysign(2 * math.atan2(sine, abs(w)), w) / sine if sine else 0
    return np.array([part * scale for part in axis])


class Pose(NamedTuple):
    p: Array
    q: Quaternion = UNTURNED

    def point(self, offset: Array) -> Array:
        return self.p + rotate(self.q, offset)

    def axis(self, direction: Array) -> Array:
        return rotate(self.q, direction)

    def carry(self, inner: "Pose") -> "Pose":
        """From this frame to the world's."""
        return Pose(self.point(inner.p), product(self.q, inner.q))

    def relative(self, outer: "Pose") -> "Pose":
        """From the world's frame to this one."""
        back = inverse(self.q)
        return Pose(rotate(back, outer.p - self.p), product(back, outer.q))


WORLD = Pose(np.zeros(3))
