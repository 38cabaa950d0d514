"""Builds the zip that Blender installs. Runs outside Blender."""

from __future__ import annotations

import ast
import importlib.metadata
import io
import zipfile
from pathlib import Path

import tomllib

from ..dataset.outputs import OutputGuard
from ..geometry.errors import UserError

_ROOT = Path(__file__).resolve().parents[1]
_MANIFEST = "blender_manifest.toml"
_ENTRY = Path("blender_addon/main.py")
_OLDEST_BLENDER = (3, 4, 0)


def build_addon(out: Path | str) -> Path:
    """Write the add-on: an extension for Blender 4.2 and later, and a legacy add-on from 3.4."""
    out = Path(out)
    if out.suffix.lower() != ".zip":
        raise UserError(f"Blender installs only zip files, and {out} is not one; end the name with .zip")
    version = ".".join(importlib.metadata.version("primitivepose").split(".")[:3])
    text = Path(__file__).with_name(_MANIFEST).read_text(encoding="utf-8").format(version=version)
    manifest = tomllib.loads(text)
    legacy = {
        "name": manifest["name"],
        "author": manifest["maintainer"],
        "version": tuple(map(int, version.split("."))),
        "blender": _OLDEST_BLENDER,
        "location": "3D Viewport > Sidebar > PrimitivePose",
        "description": manifest["tagline"],
        "category": "3D View",
    }
    files = {path.as_posix(): (_ROOT / path).read_bytes() for path in _needed_modules()}
    files[_MANIFEST] = text.encode()
    files["__init__.py"] = (
        f"bl_info = {legacy!r}\n\nfrom .blender_addon.main import register, unregister\n".encode()
    )
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in sorted(files.items()):
            entry = zipfile.ZipInfo(f"{manifest['id']}/{name}")
            entry.external_attr = 0o100644 << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)
    OutputGuard("addon").write(out, buffer.getvalue())
    return out


def _needed_modules() -> set[Path]:
    """The entry and whatever it reaches by relative imports, as paths under the root."""
    found: set[Path] = set()
    waiting = [_ENTRY]
    while waiting:
        path = waiting.pop()
        if path in found or not (_ROOT / path).is_file():
            continue
        found.add(path)
        waiting += [folder / "__init__.py" for folder in path.parents[:-1]]
        for node in ast.walk(ast.parse((_ROOT / path).read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.level:
                base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
                for target in (base, *(base / alias.name for alias in node.names)):
                    waiting += [Path(f"{target}.py"), target / "__init__.py"]
    return found
