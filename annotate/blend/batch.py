"""Export with no window: progress and problems go to standard error."""

from __future__ import annotations

import sys
import time
from pathlib import Path

import bpy

from ...geometry.errors import UserError, describe_os_error
from .adopt import COLLECTION, adopt_scene, can_adopt
from .exporting import start_export
from .project import Project

_PROGRESS_SECONDS = 5


def run(scene: Path | None, out: Path, only_done: bool = False, gt_yml: bool = False) -> int:
    """Export `scene`, or the open file, and return the exit status. The .blend is not changed."""
    try:
        total, steps = start_export(_open(scene), out.absolute(), only_done, gt_yml)
        failed, told = 0, time.monotonic()
        for count, problem in enumerate(steps, start=1):
            if problem:
                failed += 1
                print(f"error: {problem}", file=sys.stderr)
            if time.monotonic() > told + _PROGRESS_SECONDS:
                told = time.monotonic()
                print(f"{count} of {total} photos", file=sys.stderr)
    except (UserError, OSError) as error:
        cause = describe_os_error(error) if isinstance(error, OSError) else error
        print(f"error: {cause}", file=sys.stderr)
        return 1
    print(f"exported {total - failed} of {total} photos to {out}", flush=True)
    return 1 if failed else 0


def _open(scene: Path | None) -> Project:
    if scene:
        print(f"opening in Blender {bpy.app.version_string}", flush=True)  # for `launch`, should it crash
        try:
            bpy.ops.wm.open_mainfile(filepath=str(scene.absolute()), load_ui=False, use_scripts=False)
        except RuntimeError:
            hint = "check that it is a .blend, and that no later Blender saved it"
            raise UserError(f"Blender {bpy.app.version_string} cannot open {scene}; {hint}") from None
        print("opened", flush=True)
    if not bpy.data.filepath:
        raise UserError("no .blend is open; name it before -P, as in `blender -b scene.blend -P ...`")
    if can_adopt():
        adopt_scene()
    project = Project.find()
    if project is None:
        raise UserError(f"{bpy.data.filepath} has no photos and no {COLLECTION}; annotate it with the add-on")
    return project
