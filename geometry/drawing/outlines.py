"""The lines by which an object is drawn. Needs only NumPy."""

from __future__ import annotations

import math

import numpy as np

from ..arrays import Array
from ..shapes import BOX_EDGES, CORNER_SIGNS, PosedObject

_EDGES = np.array(BOX_EDGES)
_EDGE_FACES = CORNER_SIGNS[_EDGES].mean(axis=1)  # the signs of an edge's two faces; 0 along the edge
_ANGLES = np.linspace(0, 2 * math.pi, 37)
_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES), np.zeros_like(_ANGLES)])
_RING = np.stack([_CIRCLE[:-1], _CIRCLE[1:]], axis=1)


def outline(obj: PosedObject, eye: Array) -> Array:
    """Segments (n, 2, 3) that show an object seen from `eye`: a round one's contour, or else its box."""
    return outline_and_front(obj, eye)[0]


def outline_and_front(obj: PosedObject, eye: Array) -> tuple[Array, Array]:
    """`outline`, and (n,) whether each segment is on a side that faces the eye."""
    own_eye = (eye - obj.translation) @ obj.rotation / (obj.size / 2)
    if obj.shape == "sphere":
        near = 1 / max(float(own_eye @ own_eye), 1)
        segments = math.sqrt(1 - near) * _RING @ np.linalg.svd(own_eye[None])[2][::-1] + near * own_eye
        front = np.ones(len(segments), bool)
    elif obj.shape == "cylinder":
        spread = math.acos(1 / max(math.hypot(*own_eye[:2]), 1))
        sides = math.atan2(own_eye[1], own_eye[0]) + np.array([spread, -spread])
        walls = [[(math.cos(angle), math.sin(angle), z) for z in (-1, 1)] for angle in sides]
        segments = np.concatenate([np.add(_RING, (0, 0, 1)), np.add(_RING, (0, 0, -1)), walls])
        facing = _RING.mean(axis=1) @ own_eye > 1
        front = np.concatenate([facing | (own_eye[2] > 1), facing | (own_eye[2] < -1), [True, True]])
    else:
        segments, front = CORNER_SIGNS[_EDGES], (_EDGE_FACES * own_eye > 1).any(axis=1)
    return (segments * obj.size / 2) @ obj.rotation.T + obj.translation, front
