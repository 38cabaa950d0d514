"""Where a user who follows the add-on's hints clicks on an object. Needs only NumPy."""

import itertools

import numpy as np

UP = np.array([0.0, 0.0, 1.0])


def unit(vector):
    return vector / np.linalg.norm(vector)


def click_points(obj, eye):
    """The tool's name and three points in the world frame, for a level object."""
    centre, (diameter, _, length), view = obj.translation, obj.size, obj.translation - eye
    if obj.shape == "cuboid":
        return "box", _box_points(obj, eye)
    if obj.shape == "sphere":
        right = unit(np.cross(view, UP))
        up = unit(np.cross(right, view))
        angles = np.radians([30, 150, 270])
        return "sphere", [
            _tangent(centre, diameter / 2, view, np.cos(a) * right + np.sin(a) * up) for a in angles
        ]
    axis = obj.rotation[:, 2]
    if abs(axis[2]) > 0.5:
        right, away = unit(np.cross(view, UP)) * diameter / 2, unit(view * (1, 1, 0)) * diameter / 2
        return "cylinder", [
            centre + UP * length / 2 - right,
            centre + UP * length / 2 + right,
            centre - UP * length / 2 - away,
        ]
    view = view - (view @ axis) * axis
    a, b = (_tangent(centre, diameter / 2, view, sign * unit(np.cross(view, axis))) for sign in (1, -1))
    return "lying", [a - axis * length / 2, a + axis * length / 2, b]


def _tangent(centre, radius, view, side):
    sine = radius / np.linalg.norm(view)
    return centre + radius * (np.sqrt(1 - sine**2) * side - sine * unit(view))


def _box_points(obj, eye):
    """Along the top towards the side that faces the camera best, then across that side."""
    halves = (obj.rotation * obj.size / 2).T
    vertical = np.argmax(np.abs(obj.rotation[2]))
    up, level = halves[vertical] * np.sign(halves[vertical, 2]), np.delete(halves, vertical, axis=0)
    sides = [(sign * level[i], level[1 - i]) for i, sign in itertools.product((0, 1), (1, -1))]
    out, along = max(sides, key=lambda side: unit(side[0]) @ (eye - obj.translation - side[0]))
    return obj.translation + np.array([up + along - out, up + along + out, out - along - up])
