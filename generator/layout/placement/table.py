"""Placing objects on the table one by one: apart or against each other, and never overlapping."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.shapes import PosedObject
from ....geometry.transforms import axis_rotation
from ...preset import ObjectsSection
from ..convex import TOUCH, bounds, farthest, is_clear, join, moved, sweep
from ..objects.templates import Template, resting_rotation, sample_template
from ..random_numbers import integer, one_of, uniform, weighted
from ..structure.room import RoomShell
from ..view import RigView

_ORIGIN = np.zeros(3)
_SMALLEST_PIXELS = 14


class Placed(NamedTuple):
    """A template in the world. It is `steady` if it stands on a flat face, so that it can bear another."""

    template: Template
    rotation: Array
    translation: Array
    solids: Array
    steady: bool

    @property
    def centre(self) -> Array:
        return self.rotation @ self.template.centre + self.translation

    def shifted(self, x: float, y: float, z: float) -> Placed:
        shift, solids = np.array([x, y, z]), self.solids.copy()
        solids[:, 5:14:4] += shift
        return Placed(self.template, self.rotation, self.translation + shift, solids, self.steady)


def arrange_objects(
    rng: Generator, objects: ObjectsSection, view: RigView, shell: RoomShell, obstacles: Array
) -> list[tuple[Template, PosedObject]]:
    """Objects at rest with their centres in view, clear of `obstacles`; fewer if the table fills up."""
    table, count = _TablePlacer(rng, view, shell, obstacles), integer(rng, *objects.count)
    smallest, largest = _SMALLEST_PIXELS * view.distance / view.camera.fx, 0.55 * view.field
    failures, touching = 0, objects.arrangement.keys() != {"apart"}
    while len(table.placed) < count and failures < 12:
        template = sample_template(rng, objects, (min(smallest, largest), largest))
        if not table.add(template, weighted(rng, objects.arrangement), touching):
            failures, largest = failures + 1, 0.8 * min(largest, objects.size[1])
            table.reach *= 1.25
    return [
        (item.template, item.template.posed(number, item.rotation, item.translation))
        for number, item in enumerate(table.placed, 1)
    ]


class _TablePlacer:
    def __init__(self, rng: Generator, view: RigView, shell: RoomShell, obstacles: Array) -> None:
        self.rng, self.view, self.shell, self.occupied = rng, view, shell, obstacles
        self.placed: list[Placed] = []
        self.reach = uniform(rng, 0.22, 0.65) * view.distance * view.camera.width / view.camera.fx

    def add(self, template: Template, arrangement: str, touching: bool) -> bool:
        """Place a template in the way asked for or, failing that, apart.

        Where objects may be `touching`, a mesh takes part with its hollows, and not as its hull.
        """
        pose = weighted(self.rng, template.poses)
        rest = resting_rotation(self.rng, template, pose)
        if touching and template.obj.model:
            template = replace(template, solids=template.pieces)
        steady = pose in ("upright", "inverted") and template.obj.shape != "sphere"
        ways = [self._apart] * 8
        if self.placed and arrangement != "apart":
            ways = [getattr(self, f"_{arrangement}")] * 4 + ways
        for way in ways:
            item = way(template, rest, steady)
            if item is not None and self._fits(item):
                self.placed.append(item)
                self.occupied = join(self.occupied, item.solids)
                return True
        return False

    def _fits(self, item: Placed) -> bool:
        (x0, y0, _), (x1, y1, _) = bounds(item.solids)
        x, y = self.shell.x, self.shell.y
        on_table = x[0] <= x0 and x1 <= x[1] and y[0] <= y0 and y1 <= y[1]
        return (
            on_table
            and self.view.sees(*item.translation.tolist())
            and is_clear(item.solids, self.occupied, 0.0)
        )

    def _spun(self, template: Template, rest: Array, steady: bool) -> Placed:
        return _standing(template, axis_rotation(2, uniform(self.rng, 0, math.tau)) @ rest, steady)

    def _apart(self, template: Template, rest: Array, steady: bool) -> Placed | None:
        rim = template.length / 3
        x, y = (
            (max(s[0] + rim, -self.reach), min(s[1] - rim, self.reach)) for s in (self.shell.x, self.shell.y)
        )
        item = self._spun(template, rest, steady)
        for _ in range(20):
            u, v = uniform(self.rng, *x), uniform(self.rng, *y)
            if self.view.sees(u, v, float(item.translation[2]), margin=0.04):
                return item.shifted(u, v, 0)
        self.reach *= 0.8
        return None

    def _slid(self, item: Placed, other: Placed, heading: float) -> tuple[Placed, Array, Array] | None:
        """The item pushed along the table into `other`, the point of contact and the normal there."""
        cos, sin, run = math.cos(heading), math.sin(heading), item.template.length + other.template.length
        x, y, _ = other.translation.tolist()
        item = item.shifted(x - run * cos, y - run * sin, 0)
        travelled, contact, normal = sweep(item.solids, other.solids, (cos, sin, 0.0), run)
        if travelled == run:
            return None
        return item.shifted(travelled * cos, travelled * sin, 0), np.array(contact), np.array(normal)

    def _heading(self, other: Placed) -> float:
        """A direction along the table; towards a box, one that is square to a side."""
        if other.steady and other.template.obj.symmetry == "box":
            return (
                math.atan2(other.rotation[1, 0], other.rotation[0, 0]) + integer(self.rng, 0, 3) * math.pi / 2
            )
        return uniform(self.rng, 0, math.tau)

    def _touching(self, template: Template, rest: Array, steady: bool) -> Placed | None:
        other = one_of(self.rng, self.placed)
        heading = self._heading(other)
        if steady and self.rng.random() < 0.4:
            item = _standing(template, axis_rotation(2, heading) @ rest, steady)
        else:
            item = self._spun(template, rest, steady)
        result = self._slid(item, other, heading)
        return result[0] if result else None

    def _stacked(self, template: Template, rest: Array, steady: bool) -> Placed | None:
        """On a solid, level top face: wholly on it, or, for a flat underside, with its weight over it."""
        bases = [o for o in self.placed if o.steady and 3 * o.template.volume > template.volume]
        if not bases:
            return None
        base = one_of(self.rng, bases)
        face = _top_face(base)
        if face is None:
            return None
        middle, half_x, half_y = face
        item = _standing(template, axis_rotation(2, uniform(self.rng, 0, math.tau)) @ rest, steady)
        low, high = np.array(bounds(item.solids))[:, :2]
        if (
            steady
            and (template.obj.name == "book" or not template.obj.parts)
            and (high - low).max() < 5 * min(half_x, half_y)
        ):
            low, high = -0.6 * np.array([half_x, half_y]), 0.6 * np.array([half_x, half_y])
        if high[0] - low[0] > 2 * half_x or high[1] - low[1] > 2 * half_y:
            return None
        u = uniform(self.rng, -half_x - low[0], half_x - high[0])
        v = uniform(self.rng, -half_y - low[1], half_y - high[1])
        # A stack of two or more is loaded only near the middle, so that it stays balanced.
        raised = bounds(base.solids)[0][2] > 2 * TOUCH
        item = item.shifted(0.0 if raised else u, 0.0 if raised else v, TOUCH / 2)
        yaw = axis_rotation(2, math.atan2(base.rotation[1, 0], base.rotation[0, 0]))
        return Placed(
            template,
            yaw @ item.rotation,
            yaw @ item.translation + middle,
            moved(item.solids, yaw, middle),
            steady,
        )

    def _leaning(self, template: Template, rest: Array, steady: bool) -> Placed | None:
        """With its foot on the table and its weight between the foot and a heavier, steady object."""
        thin, wide, long = np.argsort(template.obj.size, kind="stable").tolist()
        size, symmetry = template.obj.size, template.obj.symmetry
        slab = template.obj.name in ("cuboid", "book")
        if (
            template.obj.model
            or not (slab or (symmetry == "revolution" and long == 2))
            or size[long] < 2 * size[thin]
        ):
            return None
        props = [o for o in self.placed if o.steady and 2 * o.template.volume > template.volume]
        if not props:
            return None
        prop = one_of(self.rng, props)
        heading, slope = self._heading(prop), math.radians(uniform(self.rng, 12, 75))
        lengthwise = np.eye(3)[[long, wide, thin]]
        lengthwise[2] *= np.linalg.det(lengthwise).round()
        yaw = axis_rotation(2, heading)
        result = self._slid(
            _standing(template, yaw @ axis_rotation(1, -slope) @ lengthwise, False), prop, heading
        )
        if result is None:
            return None
        item, contact, normal = result
        centre = item.centre
        foot = (np.array(farthest(item.solids, (0.0, 0.0, -1.0))) - centre) @ yaw
        ahead, aside, _ = (contact - centre) @ yaw
        push = normal @ yaw
        stance = size[wide] / (2 if slab else 10)
        between = foot[0] < -0.05 * template.length and ahead > 0.05 * template.length
        balanced = between and abs(aside) * -foot[0] < stance * ahead and abs(push[1]) < 0.3
        # Against an upright face only friction at the foot holds it, which takes a steep slope.
        grips = push[2] > 0.25 or (push[2] > -0.05 and slope > math.radians(55))
        return item if balanced and grips else None

    def _heaped(self, template: Template, rest: Array, steady: bool) -> Placed | None:
        """Lowered onto any squat object until they touch, whether or not it would stay there."""
        other = one_of(self.rng, self.placed)
        (x0, y0, _), (x1, y1, top) = bounds(other.solids)
        if template.length > 2.2 * other.template.length or top > 1.1 * min(x1 - x0, y1 - y0):
            return None
        tilt = axis_rotation(0, uniform(self.rng, -0.3, 0.3) * (self.rng.random() < 0.35))
        item = self._spun(template, tilt @ rest, False)
        x, y, _ = (other.translation + self.rng.normal(0, 0.15, 3) * other.template.obj.size.min()).tolist()
        drop = top + 2 * TOUCH
        item = item.shifted(x, y, drop)
        travelled = sweep(item.solids, other.solids, (0.0, 0.0, -1.0), drop)[0]
        return item.shifted(0, 0, -travelled) if travelled < drop else None

    def _propped(self, template: Template, rest: Array, steady: bool) -> Placed | None:
        """Tilted, with one end on the table and its underside on any other object, balanced or not."""
        other = one_of(self.rng, self.placed)
        heading, slope = self._heading(other), math.radians(uniform(self.rng, 8, 45))
        spin = integer(self.rng, 0, 3) * math.pi / 2
        pose = axis_rotation(2, heading) @ axis_rotation(1, -slope) @ axis_rotation(2, spin) @ rest
        result = self._slid(_standing(template, pose, False), other, heading)
        return result[0] if result and result[2][2] > 0.3 else None


def _standing(template: Template, rotation: Array, steady: bool) -> Placed:
    """The template over the origin with its lowest point on the table."""
    solids = moved(template.solids, rotation, _ORIGIN)
    height = -farthest(solids, (0.0, 0.0, -1.0))[2]
    solids[:, 13] += height
    return Placed(template, rotation, np.array([0.0, 0.0, height]), solids, steady)


def _top_face(item: Placed) -> tuple[Array, float, float] | None:
    """The middle and the half sides of a rectangle in a steady object's top, if that is solid and level."""
    top = item.translation[2] + item.template.obj.size[2] / 2
    for part in item.template.obj.primitives():
        middle, up = (
            item.rotation @ part.translation + item.translation,
            item.rotation[2] @ part.rotation[:, 2],
        )
        x, y, z = (part.size / 2).tolist()
        if part.shape != "sphere" and not part.bore and abs(up) > 1 - 1e-9 and middle[2] + z > top - 1e-9:
            fraction = 1.0 if part.shape == "cuboid" else math.sqrt(0.5) * (part.taper if up > 0 else 1.0)
            return np.array([middle[0], middle[1], top]), fraction * x, fraction * y
    return None
