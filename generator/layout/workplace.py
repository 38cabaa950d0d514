"""Scenes in which the objects come first and the camera follows: totes, shelves and cells."""

from __future__ import annotations

import math

import numpy as np
from numpy.random import Generator

from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ..preset import CellSection, Preset, ShelfSection, Workplace
from .convex import TOUCH, bounds, is_clear, join, to_solids
from .parts import block
from .placement.filling import fill_areas
from .random_numbers import integer, uniform
from .structure.furniture import sample_furniture
from .structure.room import enclose, solids_of
from .structure.shelves import sample_shelf
from .structure.site import Area, Site
from .structure.supports import sample_cell
from .structure.totes import sample_tote
from .view import depth_limits, try_free_view
from .view_and_room import SceneLayout, camera_refusal

_VIEW_DRAWS = 60
_PER_NEIGHBOUR = 3


def lay_out_workplace(
    rng: Generator, preset: Preset, workplace: Workplace, camera: Camera | None, attempts: int
) -> SceneLayout:
    subject, empty = None, rng.random() < workplace.empty
    for attempt in range(attempts):
        count = 0 if empty else integer(rng, *preset.objects.count)
        site = _sample_site(rng, workplace, count, attempt)
        structure = solids_of(site.fixtures)
        plan = _plan(rng, site.areas, count, preset.objects.count[1])
        floor = to_solids([block(site.x, site.y, (site.floor_z - 0.1, site.floor_z))])
        objects, solids = fill_areas(
            rng, preset.objects, workplace.copies, plan, np.concatenate([structure, floor])
        )
        if len(objects) < min(count, preset.objects.count[0]):
            continue
        obstacles, subject = join(structure, solids), site.subject
        if objects and not site.areas[0].walled:
            height = 0.7 * bounds(solids)[1][2]
            subject = subject._replace(radius=math.hypot(subject.radius, height), height=height)
        # Of these few objects, half must be in the image and not behind the structure.
        centres = [tuple(obj.translation.tolist()) for _, obj in objects[: count : count // 4 + 1]]
        for _ in range(_VIEW_DRAWS):
            view = try_free_view(rng, preset.camera, preset.view, camera, subject)
            if view is None or not view.sees_past(structure) or not is_clear(view.keep_out(), obstacles, 0.0):
                continue
            if 2 * sum(view.sees(*point) and view.sees_past(structure, point) for point in centres) < len(
                centres
            ):
                continue
            shell = enclose(rng, preset.room, view, site.fixtures, site.x, site.y, site.floor_z)
            if not shell.holds(view) or shell.deepest(view) > depth_limits(preset.view, view.camera)[1]:
                continue
            # Furniture must be clear of every obstacle, and here the table is one.
            shell = shell._replace(table_z=None if site.table_z is None else site.table_z + TOUCH)
            furniture = sample_furniture(rng, preset.room, view, shell, join(view.keep_out(), obstacles))
            return SceneLayout(view, shell, furniture, objects)
    if subject is not None:
        raise camera_refusal(preset, camera, subject)
    raise UserError(
        f"{preset.objects.count[0]} objects do not fit in the {workplace.key}; lower the preset's"
        f" `objects.count` or `objects.size`, or enlarge its `{workplace.key}`"
    )


def _sample_site(rng: Generator, workplace: Workplace, count: int, attempt: int) -> Site:
    if isinstance(workplace, CellSection):
        # Large objects need more room than their count suggests.
        return sample_cell(rng, workplace, count * (1 + attempt) ** 2)
    if isinstance(workplace, ShelfSection):
        return sample_shelf(rng, workplace)
    return sample_tote(rng, workplace)


def _plan(rng: Generator, areas: list[Area], count: int, most: int) -> list[tuple[Area, int]]:
    """`count` objects for the first area, and a few for each other one, up to `most` in all."""
    plan, left, busy = [(areas[0], count)], most - count, uniform(rng, 0.3, 1)
    for area in areas[1:]:
        if left and rng.random() < busy:
            plan.append((area, integer(rng, 1, min(_PER_NEIGHBOUR, left))))
            left -= plan[-1][1]
    return plan
