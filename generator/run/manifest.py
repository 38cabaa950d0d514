"""`dataset.json`: what a folder's frames were made with, and whether a run may add to them."""

from __future__ import annotations

import importlib.metadata
import json
from pathlib import Path
from typing import Any, NamedTuple

from ...dataset.folder import MANIFEST, MANIFEST_FORMAT, read_manifest
from ...geometry.errors import UserError
from ...system.files import commit_files, writing
from ..recipe import completed
from .settings import RunSettings

_HINT = "repeat the settings in its dataset.json to resume it, or choose another `out=`"


class Tools(NamedTuple):
    """What a worker found when it started; None for what the run does not use."""

    max_disparity: int
    blender_version: str | None
    weights_sha256: str | None


def check_folder(out: Path, settings: RunSettings, tools: Tools | None = None) -> dict[str, Any] | None:
    """The manifest of a set made in the same way, or None for an empty folder. Refuses any other."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; give `out=` a folder")
    other = next((path.name for path in out.glob("[!.]*") if path.name != "lost+found"), None)
    manifest = read_manifest(out)
    if manifest is None:
        if other is not None:
            raise UserError(
                f"{out} holds other files, such as {other}, and is no generated data set; "
                "give `out=` a new or empty folder"
            )
        return None
    difference = _difference(completed(out, manifest["settings"]), settings.to_dict(), "")
    if difference:
        raise UserError(f"{out} was made with {difference}; {_HINT}")
    if tools is not None and manifest.get("weights_sha256") != tools.weights_sha256:
        raise UserError(
            f"{out} was made with other weights (SHA-256 {manifest.get('weights_sha256')!s:.12}, not "
            f"{tools.weights_sha256!s:.12}); give those with `weights=`, or choose another `out=`"
        )
    if tools is not None and manifest.get("blender_version") != tools.blender_version:
        raise UserError(
            f"{out} was made with Blender {manifest.get('blender_version')}, not {tools.blender_version}; "
            "resume it with that Blender (`blender=`), or choose another `out=`"
        )
    return manifest


def record(out: Path, settings: RunSettings, tools: Tools, n: int) -> None:
    """Write the manifest of a new set, or raise the `n` of one made in the same way."""
    known = check_folder(out, settings, tools)
    if known is not None and known["n"] >= n:
        return
    fresh = {
        "format": MANIFEST_FORMAT,
        "primitivepose_version": importlib.metadata.version("primitivepose"),
        "n": n,
        **tools._asdict(),
        "settings": settings.to_dict(),
    }
    text = json.dumps((known or fresh) | {"n": n}, indent=1) + "\n"
    commit_files(out, {MANIFEST: text.encode()})


def keep_copies(out: Path, settings: RunSettings) -> None:
    """Write the set's copies of the user's meshes and photographs, where it lacks them."""
    with writing(out):
        for name, data in settings.recipe.files_lacking(out).items():
            commit_files((out / name).parent, {Path(name).name: data})


def _difference(stored: Any, asked: Any, key: str) -> str | None:
    """The first setting that differs, in words."""
    if isinstance(stored, dict) and isinstance(asked, dict):
        found = (_difference(stored.get(k), asked.get(k), f"{key}.{k}") for k in asked | stored)
        return next(filter(None, found), None)
    if stored == asked:
        return None
    if key.startswith(".textures"):
        return "other `textures=`" if stored else "no `textures=`"
    if key == ".camera":
        return "the preset's own camera" if stored is None else "a camera given by `camera=` or `size=`"
    return f"{key[1:] or 'settings'} {json.dumps(stored):.80}, not {json.dumps(asked):.80}"
