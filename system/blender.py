"""Finding Blender, and the command and environment that run one of our scripts in it."""

from __future__ import annotations

import os
import shutil
import sys
from pathlib import Path

from ..geometry.errors import UserError
from .extras import has_extra, require_extra
from .tuning import WORKER_ENVIRONMENT

_HINT = "give Blender's executable as `blender=`"


def blender_command(blender: Path | str | None, script: Path) -> list[str]:
    """The command that runs `script` with factory settings and no window. Append the script's arguments.

    `blender` is Blender's executable or folder, or a Python that has the bpy module. None means this Python
    if it has bpy, and otherwise `blender` on the PATH.
    """
    if blender is None:
        blender = sys.executable if has_extra("blender") else shutil.which("blender")
    if blender is None:
        require_extra("blender", "without Blender on the PATH, this", _HINT)
    name = Path(blender or "").expanduser()
    candidates = (name, name / "blender", name / "Contents/MacOS/Blender", Path.cwd() / name)
    found = next(filter(None, map(shutil.which, candidates)), None)
    if found is None:
        raise UserError(f"{blender} is not a program; {_HINT}")
    program = Path(found).absolute()
    if blender == sys.executable or program.name.lower().startswith("python"):
        return [str(program), "-c", f"import runpy; runpy.run_path({str(script)!r}, run_name='__main__')"]
    options = ["--background", "--factory-startup", "-noaudio", "--python-exit-code", "1"]
    return [str(program), *options, "--python", str(script), "--"]


def blender_environment(program: str) -> dict[str, str]:
    """Ours, less what would change Blender's images or hand it another Python's packages."""
    unwanted: tuple[str, ...] = ("OCIO", "BLENDER_SYSTEM_SCRIPTS", "BLENDER_SYSTEM_EXTENSIONS")
    if program != sys.executable:
        unwanted += ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    # Debian's Blender takes its standard library from the first Python on the path, which may be conda's.
    environment["PATH"] = os.pathsep.join([str(Path(program).parent), os.environ.get("PATH", os.defpath)])
    return environment | WORKER_ENVIRONMENT | {"PYTHONUNBUFFERED": "1", "PYTHONSAFEPATH": "1"}
