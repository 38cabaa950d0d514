"""More views of a finished scene: scattered round it, or along a hand-held path."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ...geometry.arrays import Array
from ...geometry.transforms import invert
from ..preset import HEADROOM, ViewSection
from .convex import is_clear, moved
from .random_numbers import clamped, log_uniform, uniform
from .structure.room import MOUNTED, solids_of
from .view import Orbit, RigView, aim, depth_limits, draw_angles, draw_target
from .view_and_room import SceneLayout

FRAME_RATE = 30
"""Frames a second of a hand-held path."""
_DRAWS = 80
_LARGEST_STEP = np.array([50.0, 20.0, 12.0])
"""How far azimuth, elevation and roll change between two stops of a hand-held path at most, in degrees."""


def scattered_views(rng: Generator, views: ViewSection, layout: SceneLayout, count: int) -> list[RigView]:
    """The layout's own view, and others from anywhere that the preset and the room allow."""
    possible, first, found = _checker(views, layout), np.array(layout.view.orbit), [layout.view]
    while len(found) < count:
        # In a tight spot the draws close in on the first view, which is known to be possible.
        steps = (reach * _step(rng, views, layout.view, first) for reach in _reaches())
        found.append(next(filter(None, (possible(first + step) for step in steps))))
    return found


def handheld_views(rng: Generator, views: ViewSection, layout: SceneLayout, count: int) -> list[RigView]:
    """A smooth path from the layout's own view through random stops, at 10 to 30 cm a second."""
    possible, found = _checker(views, layout), [layout.view]
    while len(found) < count:
        start, speed = np.array(found[-1].orbit), uniform(rng, 0.1, 0.3)
        for reach in _reaches():
            step = _step(rng, views, layout.view, start)
            step[:3] = np.clip(step[:3], -_LARGEST_STEP, _LARGEST_STEP)
            end = possible(start + reach * step)
            if end is None:
                continue
            frames = math.ceil(FRAME_RATE * max(math.dist(end.eyes[0], found[-1].eyes[0]) / speed, 1.0))
            phase = np.arange(1, frames + 1)[: count - len(found)] / frames * math.pi / 2
            # The camera slows down at each stop, but is under way in the first frame.
            progress = np.sin(phase) ** (1 if len(found) == 1 else 2)
            leg = [possible(start + fraction * reach * step) for fraction in progress]
            if all(leg):
                found += filter(None, leg)
                break
    return found


def _reaches() -> list[float]:
    """Fractions of a step to try, which end at 0."""
    return [min(1.0, 2 * (1 - draw / _DRAWS)) for draw in range(_DRAWS + 1)]


def _step(rng: Generator, views: ViewSection, first: RigView, start: Array) -> Array:
    """From the orbit `start` to a random one at about the first view's distance."""
    limits = max(views.distance[0], HEADROOM * first.nearest), views.distance[1]
    distance = log_uniform(rng, *clamped((0.75 * first.distance, 1.3 * first.distance), limits))
    target = draw_target(rng, first.subject, first.field)
    step = np.array([*draw_angles(rng, views), distance, *target]) - start
    for axis, (low, high) in ((0, views.azimuth), (2, views.roll)):
        if high - low == 360:
            step[axis] = (step[axis] + 180) % 360 - 180
    return step


def _checker(views: ViewSection, layout: SceneLayout) -> Callable[[Array], RigView | None]:
    """From an orbit to its view; to None if anything is too near or too far, or the target is hidden."""
    first, shell = layout.view, layout.shell
    (structure, obstacles), farthest = layout.solids(), depth_limits(views, first.camera)[1]
    mounted = solids_of(fixture for fixture in layout.fixtures if fixture.name == MOUNTED)

    def possible(numbers: Array) -> RigView | None:
        orbit = Orbit(*numbers.tolist())
        if orbit == first.orbit:
            return first
        view = aim(first.camera, views, orbit, first.subject)
        if not (shell.holds(view) and shell.deepest(view) <= farthest and view.sees_past(structure)):
            return None
        motion = view.camera_to_world @ invert(first.camera_to_world)
        rig = np.concatenate([view.keep_out(), moved(mounted, motion[:3, :3], motion[:3, 3])])
        return view if is_clear(rig, obstacles, 0.0) else None

    return possible


PATHS = {"scattered": scattered_views, "handheld": handheld_views}
