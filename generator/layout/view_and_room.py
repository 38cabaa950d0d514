"""A view together with a room that suits it, or the reason why a camera does not suit a preset."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.shapes import PosedObject
from ..preset import HEADROOM, Preset
from .convex import join, moved
from .objects.templates import Template
from .structure.room import MOUNTED, Fixture, RoomShell, sample_shell, solids_of
from .view import FARTHEST, RigView, Subject, depth_limits, rig_camera, rig_range, try_view

# A camera is accepted if one draw in 25 succeeds, and a scene may take 3000, so that a run which has
# started does not fail on some later frame.
_TRIALS, _SUCCESSES, _DRAWS = 400, 16, 3000


class SceneLayout(NamedTuple):
    """A scene's geometry: its first view, its room, the other structure and the objects."""

    view: RigView
    shell: RoomShell
    fixtures: list[Fixture]
    objects: list[tuple[Template, PosedObject]]

    def solids(self) -> tuple[Array, Array]:
        """Those of the structure that stands in the room; and of that together with the objects."""
        fixtures = self.shell.fixtures + self.fixtures
        structure = solids_of(
            each for each in fixtures if each.name not in ("wall", "floor", "ground", MOUNTED)
        )
        objects = [moved(template.solids, obj.rotation, obj.translation) for template, obj in self.objects]
        return structure, join(structure, *objects)


def sample_view_and_room(
    rng: Generator, preset: Preset, camera: Camera | None, subject: Subject
) -> tuple[RigView, RoomShell]:
    for _ in range(_DRAWS):
        found = _try_view_and_room(rng, preset, camera, subject)
        if found is not None:
            return found
    raise camera_refusal(preset, camera, subject)


def check_camera(preset: Preset, camera: Camera | None) -> None:
    """Refuse a camera, or with None the preset's own, that few or none of the preset's views suit."""
    smallest, largest = preset.objects.size
    subject = Subject(height=0.0 if preset.pile is None else (preset.pile.layers[1] + 1) * largest)
    rng, successes, too_narrow = np.random.default_rng(0), 0, 0
    for _ in range(_TRIALS):
        found = _try_view_and_room(rng, preset, camera, subject)
        if found is not None:
            wide_enough = found[0].field > 1.5 * smallest
            successes, too_narrow = successes + wide_enough, too_narrow + (not wide_enough)
        if successes == _SUCCESSES:
            return
    if too_narrow > _SUCCESSES:
        raise UserError(
            f"the camera's view is too narrow for objects of {smallest:g} m; check its focal length,"
            " or use a preset with a longer `view.distance` or a smaller `objects.size`"
        )
    raise camera_refusal(preset, camera, subject)


def _try_view_and_room(
    rng: Generator, preset: Preset, camera: Camera | None, subject: Subject
) -> tuple[RigView, RoomShell] | None:
    view = try_view(rng, preset.camera, preset.view, camera, subject)
    if view is None:
        return None
    shell = sample_shell(rng, preset.room, view)
    return (view, shell) if shell.deepest(view) <= depth_limits(preset.view, view.camera)[1] else None


def camera_refusal(preset: Preset, camera: Camera | None, subject: Subject) -> UserError:
    rig, views = preset.camera, preset.view
    widest = rig.field_of_view[1] if rig.field_of_view else None
    camera = camera or rig_camera(rig, widest, min(rig.baselines or [0.0]))
    nearest, farthest = depth_limits(views, camera)
    too_near = HEADROOM * nearest + subject.height > 0.8 * views.distance[1]
    if camera.doffs and (math.isinf(nearest) or (farthest < FARTHEST and not too_near)):
        return UserError(
            f"the camera's doffs of {camera.doffs:g} px puts the preset's depths outside its disparity range;"
            " check the calibration, or rectify the pair to equal principal points"
        )
    if too_near:
        return UserError(
            f"with a baseline of {camera.stereo_baseline:g} m and a range of {rig_range(views, camera)} px"
            f" nothing may be nearer than {nearest:.2f} m, and the preset's `view.distance` ends at"
            f" {views.distance[1]:g} m; check the baseline, or raise `view.distance` or `view.max_disparity`"
        )
    return UserError(
        "from the preset's views this camera sees too little of the table, or too near or too far;"
        " check its focal length and principal point, or raise `view.elevation` or `view.distance`"
    )
