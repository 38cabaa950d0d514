"""Giving a photo the table that its frame's depth or `support` shows."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...geometry.arrays import Array
from ..depth.table import find_table, same_plane, shows_table
from ..viewpoint import Handles
from . import FROM_DEPTH, cameras
from .depth import has_depth, read_cloud
from .project import Photo, Project


def open_depth(project: Project, photo: Photo) -> None:
    """Read a photo's cloud and, the first time, find its table. A world whose z = 0 is the table stays."""
    frame, viewpoint = photo.source, photo.viewpoint
    depth = read_cloud(photo) if has_depth(frame) else None
    if frame and photo.record.get("find_table"):
        table = None
        if frame.support is not None:
            table = frame.support.world_to_camera()
        elif depth:
            table = find_table(depth.cloud)
        pose = viewpoint.world_to_camera
        known = viewpoint.table and bool(depth and shows_table(depth.cloud, pose))
        if table is not None and not known and not (viewpoint.table and same_plane(table, pose)):
            set_table(project, photo, table)
        for view in project.sharing(photo, "objects"):
            view.record.pop("find_table", None)


def set_table(project: Project, photo: Photo, world_to_camera: Array) -> None:
    """Put the table somewhere else, in every view of these objects. They stay where the cameras see them."""
    old_to_new = np.linalg.inv(world_to_camera) @ photo.viewpoint.world_to_camera
    views = [view for view in project.sharing(photo, "objects") if view == photo or view.viewpoint.table]
    moved: set[object] = set()
    for arrangement in dict.fromkeys(view.arrangement for view in views):
        arrangement.transform(old_to_new, moved)
    for view in views:
        old = view.viewpoint
        pose = old.world_to_camera @ np.linalg.inv(old_to_new)
        new = replace(old, world_to_camera=pose, table=True, handles=Handles(), report=(), problem="")
        view.record["camera"] = cameras.new_camera(new, project.unit)
        view.camera[FROM_DEPTH] = 1
