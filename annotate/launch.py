"""Exporting a .blend from outside Blender."""

from __future__ import annotations

import shutil
import subprocess
import sys
from pathlib import Path

from ..geometry.errors import UserError
from ..system.extras import has_extra, require_extra

_SCRIPT = Path(__file__).with_name("export.py")


def export_poses(
    scene: Path | str,
    out: Path | str,
    *,
    blender: Path | str | None = None,
    only_done: bool = False,
    gt_yml: bool = False,
) -> bool:
    """Write a frame file and an overlay for each photo of a .blend; True if every photo was written.

    `blender` is Blender's executable; by default the bpy module is used, or else `blender` on the PATH.
    Photos that could not be exported are named on standard error. Scripts in the .blend are not run.
    """
    if not Path(scene).is_file():
        raise UserError(f"there is no file {scene}; give the path of a .blend")
    options = [str(Path(scene).absolute()), f"--out={out}"]
    options += ["--only-done"] * only_done + ["--gt-yml"] * gt_yml
    if blender is None and has_extra("blender"):
        command = [sys.executable, "-P", str(_SCRIPT)]
    elif executable := shutil.which(blender or "blender"):
        command = [executable, "-b", "--factory-startup", "--python-exit-code", "1", "-P", str(_SCRIPT), "--"]
    else:
        cure = "give Blender's executable with --blender"
        if blender is None:
            require_extra("blender", "without Blender on the PATH, export-poses", cure)
        raise UserError(f"{blender} is not a program; {cure}")
    # Blender chatters on standard output; only the script's last line is a result.
    done = subprocess.run(
        [*command, *options], stdout=subprocess.PIPE, text=True, errors="replace", check=False
    )
    summary = [line for line in done.stdout.splitlines() if line.startswith("exported ")]
    if not summary and done.returncode != 1:
        raise UserError(f"Blender stopped with status {done.returncode} before the export was complete")
    print(*summary, end="\n" * len(summary))
    return done.returncode == 0
