"""Filling totes, shelves and other supports: which objects come, and how each is arranged."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.random import Generator

from ....geometry.arrays import Array
from ....geometry.shapes import PosedObject
from ....geometry.transforms import axis_rotation
from ...preset import ObjectsSection
from ..objects.templates import Template, resting_rotation, sample_template
from ..random_numbers import integer, log_uniform, one_of, uniform, weighted
from ..structure.site import Area
from .dropping import AreaContents, PosedTemplate, posed

_VESSELS = ("bowl", "tray", "basin", "pan")
_RUN = (0.08, 0.2)
"""From how far an object is pushed against another, in metres."""
_BOXES = ("cuboid", "pack", "book", "card")


def fill_areas(
    rng: Generator, objects: ObjectsSection, copies: float, plan: Sequence[tuple[Area, int]], structure: Array
) -> tuple[list[tuple[Template, PosedObject]], Array]:
    """Up to so many objects at rest in each area, among the solids of `structure`; and their own solids.

    The fraction `copies` of the objects repeat an earlier one.
    """
    theme = {"kinds": _emphasised(rng, objects.kinds), "arrangement": _emphasised(rng, objects.arrangement)}
    placed: list[PosedTemplate] = []
    solids = structure
    for area, count in plan:
        filler = _AreaFiller(rng, objects.model_copy(update=theme), copies, area, solids)
        filler.fill(count)
        placed, solids = placed + filler.placed, filler.contents.solids
    labelled = [(p.template, p.template.posed(i, p.rotation, p.translation)) for i, p in enumerate(placed, 1)]
    return labelled, solids[len(structure) :]


def _emphasised(rng: Generator, weights: Mapping[str, float]) -> dict[str, float]:
    """Weights for one scene, in which a few names prevail. Over many scenes they keep their proportions."""
    if not weights:
        return {}
    total = sum(weights.values())
    fractions = rng.dirichlet([0.7 * len(weights) * weight / total for weight in weights.values()])
    return dict(zip(weights, (total * fractions).tolist(), strict=True))


def _stands_on_edge(template: Template) -> bool:
    boxlike = template.obj.name in _BOXES and not template.obj.model
    return boxlike and template.obj.size.min() > 0.06 * template.length


class _AreaFiller:
    """Each arrangement is a method that returns a pose from which to settle, or None."""

    def __init__(
        self, rng: Generator, objects: ObjectsSection, copies: float, area: Area, solids: Array
    ) -> None:
        self.rng, self.objects, self.copies, self.area = rng, objects, copies, area
        self.contents = AreaContents(area, solids)
        self.placed = self.contents.placed
        sides = area.x[1] - area.x[0], area.y[1] - area.y[0]
        self.in_shelf = math.isfinite(area.roof)
        self.in_tote = area.walled and not self.in_shelf
        fitting = min((0.6 if self.in_tote else 0.9) * max(sides), 1.2 * min(sides), area.roof - area.z)
        self.largest = min(fitting, uniform(rng, 0.6, 1.3) * objects.size[1])
        self.middle = np.array([sum(area.x), sum(area.y)]) / 2 + rng.normal(0, 0.08, 2) * sides
        self.spread = log_uniform(rng, 0.13, 0.7) * np.array(sides)
        self.square = rng.random() < (0.7 if self.in_shelf else 0.25)
        self.tidy = rng.random() < (0.6 if self.in_shelf else 0.25)

    def fill(self, count: int) -> None:
        """Stops early when the area is full."""
        failures = 0
        while len(self.placed) < count and failures < 6 + self.objects.count[0]:
            before, way = len(self.placed), weighted(self.rng, self.objects.arrangement)
            if way == "packed":
                self._add_rows(count - before)
            elif way == "inside" and count - before > 1:
                self._add_vessel(count - before)
            if len(self.placed) > before:
                continue
            # Of a few objects, the thinnest leans.
            options = [self._template(self.largest) for _ in range(3 if way == "leaning" else 1)]
            if not self._add(min(options, key=lambda option: option.obj.size.min() / option.length), way):
                failures, self.largest = failures + 1, 0.9 * self.largest

    def _template(self, largest: float) -> Template:
        if self.placed and self.rng.random() < self.copies:
            template = one_of(self.rng, self.placed).template
            if template.length <= largest:
                return template
        return sample_template(self.rng, self.objects, (0.0, largest))

    def _add(self, template: Template, way: str) -> bool:
        """Place a template in the way asked for or, failing that, apart or on a tote's heap."""
        ways = [self._apart] * (3 if self.in_tote else 6)
        if way not in ("apart", "packed", "inside"):
            ways = [getattr(self, f"_{way}")] * 3 + ways
        if self.in_tote and "heaped" in self.objects.arrangement:
            ways.append(self._heaped)
        rest = self._rest(template)
        return any(self.contents.settle(propose(template, rest)) for propose in ways)

    def _rest(self, template: Template) -> Array:
        """In a tidy area, what can stand mostly does."""
        poses = template.poses
        if self.tidy and self.rng.random() < 0.85:
            if _stands_on_edge(template):
                return self._on_edge(template)
            poses = {"upright": 1.0} if "upright" in poses else poses
        return resting_rotation(self.rng, template, weighted(self.rng, poses))

    def _heading(self) -> float:
        if self.square:
            return integer(self.rng, 0, 3) * math.pi / 2 + self.rng.normal(0, 0.07)
        return uniform(self.rng, 0, math.tau)

    def _spun(self, template: Template, rotation: Array) -> PosedTemplate:
        return posed(template, axis_rotation(2, self._heading()) @ rotation)

    def _anywhere(self) -> tuple[float, float]:
        return uniform(self.rng, *self.area.x), uniform(self.rng, *self.area.y)

    def _neighbour(self) -> tuple[float, float]:
        return one_of(self.rng, self.placed).translation[:2].tolist() if self.placed else self._anywhere()

    def _apart(self, template: Template, rest: Array) -> PosedTemplate | None:
        return self.contents.standing(self._spun(template, rest), *self._anywhere())

    def _touching(self, template: Template, rest: Array) -> PosedTemplate | None:
        pose = self._spun(template, rest)
        return self.contents.pushed(pose, *self._neighbour(), self._heading(), uniform(self.rng, *_RUN))

    def _stacked(self, template: Template, rest: Array) -> PosedTemplate | None:
        bases = [
            pose for pose in self.placed if pose.template.obj.size.prod() > 0.5 * template.obj.size.prod()
        ]
        if not bases:
            return None
        base = one_of(self.rng, bases)
        x, y, _ = base.translation + self.rng.normal(0, 0.08, 3) * (base.high - base.low)
        return self.contents.lowered(self._spun(template, rest), x, y)

    def _tilted(
        self, template: Template, degrees: float, x: float, y: float, heading: float
    ) -> PosedTemplate | None:
        """With its broad side ahead and so far from upright, pushed against what is there."""
        tilt = axis_rotation(2, heading) @ axis_rotation(1, math.radians(degrees))
        pose = posed(template, tilt @ self._on_edge(template))
        return self.contents.pushed(pose, x, y, heading, uniform(self.rng, *_RUN))

    def _leaning(self, template: Template, _: Array) -> PosedTemplate | None:
        """Against a wall, or against whatever stands before it, or else against any object."""
        (x, y), heading = self._neighbour(), self._heading()
        if self.area.walled and self.rng.random() < 0.8:
            side = one_of(self.rng, (0, 0, 2, 2, 1) if self.in_shelf else (0, 1, 2, 3))
            (x, y), heading = self._anywhere(), side * math.pi / 2 + self.rng.normal(0, 0.04)
            x, y = (x, self.area.y[side == 1]) if side % 2 else (self.area.x[side == 0], y)
        return self._tilted(template, uniform(self.rng, 8, 28), x, y, heading)

    def _propped(self, template: Template, _: Array) -> PosedTemplate | None:
        return self._tilted(template, uniform(self.rng, 40, 80), *self._neighbour(), self._heading())

    def _heaped(self, template: Template, rest: Array) -> PosedTemplate | None:
        """Dropped near the heap's middle at any angle, on the lower of two spots."""
        tilt = self.rng.normal(0, 0.25) if self.rng.random() < 0.5 else uniform(self.rng, 0, math.tau)
        yaws = [axis_rotation(2, uniform(self.rng, 0, math.tau)) for _ in range(2)]
        pose = posed(template, yaws[0] @ axis_rotation(0, tilt) @ yaws[1] @ rest)
        spots = [self.contents.lowered(pose, *self.rng.normal(self.middle, self.spread)) for _ in range(2)]
        return min(filter(None, spots), key=lambda spot: spot.low[2], default=None)

    def _on_edge(self, template: Template) -> Array:
        """The rotation that puts the box's shortest side along x and, mostly, its longest along z."""
        order = np.argsort(template.obj.size, kind="stable")
        if template.obj.symmetry == "box" and self.rng.random() < 0.3:
            order = order[[0, 2, 1]]
        rotation = np.eye(3)[order]
        rotation[1] *= np.linalg.det(rotation).round()
        return rotation

    def _add_rows(self, most: int) -> None:
        """One to three rows of copies, or of objects of one kind, that stand a few millimetres apart."""
        rng, first = self.rng, self._template(0.8 * self.largest)
        alike = rng.random() < 0.55 or first.obj.model is not None
        on_edge = _stands_on_edge(first) and rng.random() < 0.8
        same_kind = self.objects.model_copy(update={"kinds": {first.obj.name: 1.0}, "meshes": None})
        heading = integer(rng, 0, 3) * math.pi / 2 if self.area.walled else self._heading()
        yaw, facing = axis_rotation(2, heading), axis_rotation(2, math.pi / 2 * (rng.random() < 0.3))
        rest = self._on_edge(first) if on_edge else self._rest(first)
        length, gap, start = integer(rng, 2, 7), log_uniform(rng, 0.001, 0.008), self._anywhere()
        corner, across, end = None, 0.0, len(self.placed) + most
        for _ in range(integer(rng, 1, 3) if alike else 1):
            along = width = 0.0
            for _ in range(min(length, end - len(self.placed))):
                template = first
                if not alike:
                    template = sample_template(rng, same_kind, (0.7 * first.length, self.largest))
                    rest = self._on_edge(template) if on_edge else self._rest(template)
                own = posed(template, facing @ rest)
                offset = yaw @ (along - own.low[0], across - own.low[1] + uniform(rng, 0, gap), 0)
                x, y = start if corner is None else corner + offset[:2]
                pose = self.contents.standing(posed(template, yaw @ own.rotation), x, y)
                if pose is None or not self.contents.settle(pose):
                    break
                if corner is None:
                    corner = (pose.translation - offset)[:2]
                along, width = along + own.high[0] - own.low[0] + gap, max(width, own.high[1] - own.low[1])
            across += width + 2 * gap

    def _add_vessel(self, most: int) -> None:
        """An upright bowl, tray, basin or pan, with smaller objects in it."""
        kinds = {name: 1.0 for name in _VESSELS if name in self.objects.kinds}
        if not kinds:
            return
        vessels = self.objects.model_copy(update={"kinds": kinds, "meshes": None})
        template = sample_template(self.rng, vessels, (min(0.16, self.largest), self.largest))
        if not any(self.contents.settle(self._apart(template, np.eye(3))) for _ in range(3)):
            return
        vessel, width = self.placed[-1], float(template.obj.size[:2].min())
        middle = vessel.rotation @ template.centre + vessel.translation
        for _ in range(integer(self.rng, 1, min(most - 1, 4))):
            content = self._template(0.65 * width)
            x, y, _ = self.rng.normal(middle, 0.1 * width)
            self.contents.settle(self.contents.lowered(self._spun(content, self._rest(content)), x, y))
