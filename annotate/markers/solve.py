"""Frames from several views of one arrangement of objects that carry markers."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...dataset.frame import Frame
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.shapes import PosedObject
from ...geometry.transforms import invert, rigid, transform_points
from ..objects.labelling import measure_objects
from .bundle import Observations, rotation_deviations
from .layout import Layout
from .reconstruct import MIN_NOISE, largest_group, reconstruct, relax

_MAX_DROPPED = 0.4  # fraction of the observations
_POOR_FIT, _NO_FIT = 0.0005, 0.002  # RMS error in long image sides
_MIN_LIMIT = 1.0  # pixels that a detection may always miss by
_MAX_ROTATION = math.radians(0.5)  # standard deviation of a pose that is kept
_FLAT = 0.003  # metres between a table marker and the table


@dataclass(frozen=True, eq=False)
class MarkerView:
    """A photo's name, its camera, and what `detect_markers` found in it."""

    name: str
    camera: Camera
    detections: Sequence[tuple[int, Array | None]]


@dataclass(frozen=True, eq=False)
class MarkerSolution:
    """`objects` are in the world frame, and `world_to_camera` has a pose or None for each of the `views`.

    The world stands on the table only if `has_table`. `error` (RMS, pixels) is that of the `used`
    detections. `dropped` names the others by view and marker id, and `notes` say what was left out and why.
    """

    views: Sequence[MarkerView]
    world_to_camera: list[Array | None]
    objects: tuple[PosedObject, ...]
    has_table: bool
    error: float
    used: int
    dropped: list[tuple[str, int]]
    notes: list[str]

    def frame(self, index: int) -> Frame | None:
        """The frame of one view, with the objects that reach into it; None for a view that was left out."""
        pose, camera = self.world_to_camera[index], self.views[index].camera
        if pose is None:
            return None
        measured = measure_objects(camera, [obj.transformed(pose) for obj in self.objects])
        inside = tuple(obj for obj in measured if obj.bbox is not None)
        return Frame(camera, inside, pose if self.has_table else None)


def solve_markers(layout: Layout, views: Sequence[MarkerView]) -> MarkerSolution:
    """Solve all cameras and objects together. Nothing may move between the views but the camera."""
    bodies, first_body = layout.bodies(), len(views)
    observed, ids = _observations(bodies, views, layout.dictionary)
    poses, fitting = reconstruct(observed, first_body + len(bodies))
    linked = largest_group(observed, np.ones(len(observed), bool))
    side = max(max(view.camera.width, view.camera.height) for view in views)
    poses, errors = relax(observed[fitting], ids[fitting], poses)
    typical = max(float(np.median(errors)), MIN_NOISE)
    fitting[fitting] = errors < max(_MIN_LIMIT, 4 * typical)
    check = "check the camera file, the layout, the printed size, and that nothing moved between the photos"
    if fitting.sum() < (1 - _MAX_DROPPED) * linked.sum() or not typical < _NO_FIT * side:
        raise UserError(f"the markers do not fit one rigid arrangement; {check}")
    # A photo in which most markers miss is itself at fault: shaken, zoomed, or of another arrangement.
    linked &= (2 * np.bincount(observed.view, fitting) > np.bincount(observed.view))[observed.view]
    fitting &= linked
    rejected, notes = _inconsistent(observed, ids, linked, fitting, views)
    used = fitting & ~np.isin(observed.body, list(rejected)) & ~np.isin(observed.view, list(rejected))
    while True:
        used = largest_group(observed, used)
        if not (observed.body[used] < first_body + len(layout.objects)).any():
            reason = next(iter(rejected.values()), "too few of their markers are seen")
            raise UserError(f"no object could be placed ({reason}); take several photos that share markers")
        nodes = np.union1d(observed.view[used], observed.body[used])
        counts = np.bincount(np.concatenate([observed.view[used], observed.body[used]]), minlength=len(poses))
        weak = (counts < 2) | (rotation_deviations(observed[used], poses, typical) > _MAX_ROTATION)
        if not weak[nodes].any():
            break
        used &= ~weak[observed.view] & ~weak[observed.body]
    poses, errors = relax(observed[used], ids[used], poses)
    error = float(np.sqrt(np.mean(errors**2)))
    if error > _POOR_FIT * side:
        notes.append(f"the markers are {error:.1f} px off, which is more than usual; {check}")
    notes += _left_out(layout, views, counts > 0, rejected)
    on_table = [node for node in nodes if node >= first_body + len(layout.objects)]
    if on_table:
        poses = (
            invert(_table(poses[on_table], [bodies[node - first_body] for node in on_table], notes)) @ poses
        )
    else:
        notes.append("no marker on the table was placed, so the frames have no `world_to_camera`")
    placed = [index for index in range(len(layout.objects)) if counts[first_body + index]]
    kept = set(zip(observed.view[used].tolist(), ids[used].tolist(), strict=True))
    return MarkerSolution(
        views=views,
        world_to_camera=[invert(poses[index]) if counts[index] else None for index in range(len(views))],
        objects=tuple(layout.posed(index).transformed(poses[first_body + index]) for index in placed),
        has_table=bool(on_table),
        error=error,
        used=int(used.sum()),
        dropped=[
            (v.name, id) for at, v in enumerate(views) for id, _ in v.detections if (at, id) not in kept
        ],
        notes=notes,
    )


def _observations(
    bodies: list[dict[int, Array]], views: Sequence[MarkerView], dictionary: str
) -> tuple[Observations, Array]:
    """The measured detections, and their marker ids. Poses are numbered views first, then bodies."""
    owners = {id: index for index, body in enumerate(bodies) for id in body}
    rows = []
    for index, view in enumerate(views):
        camera, uses = view.camera, Counter(id for id, corners in view.detections if corners is not None)
        for id, corners in view.detections:
            if corners is not None and uses[id] == 1:
                rays, focal = camera.rays(corners)[:, :2], [[camera.fx, camera.fy]]
                rows.append((id, index, len(views) + owners[id], bodies[owners[id]][id], rays, focal))
    if not rows:
        raise UserError(
            f"no marker of the layout was found; check that they are from the dictionary {dictionary}, "
            "have a white border, and are at least 20 px wide in the photos"
        )
    ids, *columns = (np.array(column) for column in zip(*rows, strict=True))
    return Observations(*columns), ids


def _inconsistent(
    observed: Observations, ids: Array, linked: Array, fitting: Array, views: Sequence[MarkerView]
) -> tuple[dict[int, str], list[str]]:
    """The cameras and bodies that cannot be trusted, each with the reason, and notes on outvoted markers."""
    rejected, notes = {}, []
    for body in np.unique(observed.body[linked & ~fitting]).tolist():
        own = linked & (observed.body == body)
        agreeing = set(ids[own & fitting].tolist())
        misplaced = sorted(set(ids[own].tolist()) - agreeing)
        # Observations that miss, in views where nothing else shows the body to be in its place.
        strays = (
            own & ~fitting & ~np.isin(ids, misplaced) & ~np.isin(observed.view, observed.view[own & fitting])
        )
        doubted = Counter(observed.view[strays].tolist())
        if misplaced and len(misplaced) >= len(agreeing):
            rejected[body] = (
                "its markers contradict each other; check their `side`, `face`, `up` and `centre`"
            )
        elif len(doubted) > 1 + len(set(observed.view[own])) // 10 or 2 * fitting[own].sum() <= own.sum():
            rejected[body] = (
                "its views contradict each other; check that it was still, and its markers' `side`"
            )
        else:
            notes += [f"marker {id} is not where the layout says, and was not used" for id in misplaced]
            for id, view in zip(ids[strays].tolist(), observed.view[strays].tolist(), strict=True):
                if doubted[view] > 1:
                    rejected[view] = f"the object with marker {id} has moved in it"
                else:
                    notes.append(f"marker {id} is out of place in {views[view].name}; check that overlay")
    return rejected, notes


def _left_out(
    layout: Layout, views: Sequence[MarkerView], placed: Array, rejected: dict[int, str]
) -> list[str]:
    names = [view.name for view in views] + [obj.name for obj in layout.objects]
    names += [f"table marker {marker.id}" for marker in layout.table]
    unlinked = "it shares too few good markers with the other photos"
    unseen = "its markers are not seen well enough; add closer photos of it, from two sides"
    return [
        f"{names[node]} is left out: " + rejected.get(node, unlinked if node < len(views) else unseen)
        for node in np.flatnonzero(~placed).tolist()
    ]


def _table(poses: Array, bodies: list[dict[int, Array]], notes: list[str]) -> Array:
    """The frame (4, 4) on the plane through the table's markers, at the first and aligned with it."""
    squares = [square for body in bodies for square in body.values()]
    corners = np.concatenate(
        [transform_points(pose, square) for pose, square in zip(poses, squares, strict=True)]
    )
    middle = corners.mean(axis=0)
    up = np.linalg.svd(corners - middle)[2][2]
    up = up * math.copysign(1, up @ poses[0, :3, 2])
    gap = np.abs((corners - middle) @ up).max()
    if gap > _FLAT:
        notes.append(f"the table's markers are up to {1000 * gap:.0f} mm out of one plane; lay them all flat")
    y = np.cross(up, poses[0, :3, 0])
    y /= np.linalg.norm(y)
    origin = poses[0, :3, 3] - up * ((poses[0, :3, 3] - middle) @ up)
    return rigid(np.stack([np.cross(y, up), y, up], axis=1), origin)
