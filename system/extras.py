"""The package's optional parts, and how to tell the user to install one. Needs only the standard library."""

from __future__ import annotations

import importlib.util
import json
import shlex
import sys
from pathlib import Path

from ..geometry.errors import UserError

EXTRAS = {
    "blender": ("bpy",),
    "cuda": ("numba_cuda",),
    "exr": ("OpenEXR",),
    "onnx": ("onnx", "onnxruntime", "onnxscript"),
    "ray": ("ray",),
    "rerun": ("rerun",),
    "ros": ("rosbags",),
    "train": ("tensorboard",),
}
"""The modules that each extra of setup.cfg brings."""


def has_extra(extra: str) -> bool:
    """Whether an extra is installed. Nothing is imported."""
    return all(importlib.util.find_spec(module) for module in EXTRAS[extra])


def require_extra(extra: str, purpose: str, otherwise: str = "") -> None:
    """Raise "`purpose` needs the ... extra; run ..., or `otherwise`" unless the extra is installed."""
    if not has_extra(extra):
        cures = filter(None, [install_advice(extra), otherwise])
        raise UserError(f"{purpose} needs the {extra} extra; {', or '.join(cures)}")


def install_advice(extra: str) -> str:
    """How to add an extra to this environment, from wherever the package came: it is not on PyPI."""
    if extra == "blender" and sys.version_info[:2] == (3, 12):
        return f"bpy has no build for Python 3.12, so install `.[{extra}]` from a clone under 3.11 or 3.13"
    source = _source(extra)
    command = shlex.join([sys.executable, "-m", "pip", "install", *(source or [f".[{extra}]"])])
    return f"run `{command}`" + ("" if source else " in a clone of the project")


def _source(extra: str) -> list[str]:
    """What pip was given, by its own record (PEP 610), with the extra; nothing if that is gone."""
    from importlib.metadata import distributions
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    records = (found.read_text("direct_url.json") for found in distributions(name="primitivepose"))
    record = json.loads(next(filter(None, records), "{}"))
    if not record:
        return []
    url = record["url"]
    if vcs := record.get("vcs_info"):
        url = url.replace("file:///", "file://localhost/")  # Python 3.11's own pip insists on a host.
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if not url.startswith("file:"):
        return [f"primitivepose[{extra}] @ {url}"]
    path = Path(url2pathname(urlsplit(url).path))
    editable = ["--editable"] if record.get("dir_info", {}).get("editable") else []
    return [*editable, f"{path}[{extra}]"] if path.exists() else []
