"""Exporting a .blend from outside Blender."""

from __future__ import annotations

import subprocess
from pathlib import Path

from ..geometry.errors import UserError
from ..system.blender import blender_command, blender_environment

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
    command = [*blender_command(blender, _SCRIPT), str(Path(scene).absolute()), f"--out={out}"]
    command += [flag for flag, given in (("--only-done", only_done), ("--gt-yml", gt_yml)) if given]
    environment = blender_environment(command[0])
    # Blender chatters on standard output; only the script's last line is a result.
    done = subprocess.run(command, stdout=subprocess.PIPE, errors="replace", env=environment, check=False)
    lines = done.stdout.splitlines()
    summary = [line for line in lines if line.startswith("exported ")]
    if not summary and done.returncode != 1:
        opening = next((line for line in lines if line.startswith("opening in ")), None)
        if opening and "opened" not in lines:
            raise UserError(
                f"{opening.removeprefix('opening in ')} crashed on {scene}, as it does on files of a later "
                "Blender; give the Blender that saved it, or a later one, as `blender=`"
            )
        raise UserError(f"Blender stopped with status {done.returncode} before the export was complete")
    if summary:
        print(summary[-1])
    return done.returncode == 0
