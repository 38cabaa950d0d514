"""Checking a folder of frames: that every file is there and intact, and that the labels agree with it."""

from __future__ import annotations

import contextlib
import os
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..system.progress import OnProgress
from .files import read_json
from .folder import MANIFEST, damage_mark, frame_path, json_files, read_manifest
from .formats.encoding import CHECKSUMS, SAMPLE_KINDS
from .frame import Frame, read_frame
from .images import read_bytes
from .models import MODELS, model_files, read_model
from .storage import load_image

_BATCH = 64
_STRIDE = 3
_BOX_SLACK = 0.0005


@dataclass
class Verdict:
    """`problems` has one line for each damaged file; `missing` counts what generated sets still lack.

    `marked` counts the problems that the next run of `generate` will repair.
    """

    frames: int = 0
    missing: int = 0
    problems: list[str] = field(default_factory=list)
    marked: int = 0


def verify_folder(
    folder: Path | str,
    *,
    quick: bool = False,
    mark: bool = True,
    threads: int | None = None,
    on_progress: OnProgress | None = None,
) -> Verdict:
    """Check every frame under `folder`, and their models. With `quick`, files are only looked for.

    With `mark`, a damaged frame of a generated set gets a hidden mark, and `generate` makes it again.
    `on_progress` is given the number of frames checked so far and their total.
    """
    verdict, sets = Verdict(), _GeneratedSets()
    frames: list[Path] = []
    wanted: dict[Path, int] = {}
    for path, is_frame in json_files(folder):
        if is_frame or sets.manifest_of(path):  # An emptied frame file no longer says that it is one.
            frames.append(path)
            continue
        try:
            read_json(path)
            if path.name == MANIFEST and (manifest := read_manifest(path.parent)):
                wanted[path.parent] = manifest["n"]
        except UserError as error:
            verdict.problems.append(str(error))
    if not frames and not verdict.problems and not wanted:
        raise UserError(
            f"there is no frame file in {folder}; give a folder that `generate` or `import` wrote"
        )
    verdict.frames = len(frames)
    present = sum(
        int(path.stem) < wanted[path.parent.parent]
        for path in frames
        if path.parent.parent in wanted and sets.manifest_of(path)
    )
    verdict.missing = sum(wanted.values()) - present

    models = dict.fromkeys(file for root in wanted for file in (root / MODELS).resolve().glob("[!.]*.glb"))

    def check(path: Path) -> tuple[str | None, bool]:
        """The frame's problem, and whether it is marked."""
        manifest = sets.manifest_of(path)
        may_mark = mark and manifest is not None
        try:
            frame = check_frame(path, quick=quick, settings=manifest and manifest["settings"])
        except UserError as error:
            return str(error), may_mark and _set_mark(path, damaged=True)
        models.update((file.parent.resolve() / file.name, None) for file in model_files(frame, path))
        if may_mark and not quick:
            _set_mark(path, damaged=False)
        return None, False

    with ThreadPoolExecutor(1 if quick else threads) as pool:
        for first in range(0, len(frames), _BATCH):
            for problem, marked in pool.map(check, frames[first : first + _BATCH]):
                verdict.problems += [problem] if problem else []
                verdict.marked += marked
            if on_progress:
                on_progress(min(first + _BATCH, len(frames)), len(frames))
    for model in sorted(models):  # Once each, however many frames use it.
        try:
            if not (quick and model.is_file()):
                read_model(model)
        except UserError as error:
            verdict.problems.append(str(error))
    return verdict


class _GeneratedSets:
    """Knows a generated frame by its path, also when only a part of its set is checked."""

    def __init__(self) -> None:
        self._above: dict[Path, tuple[str, dict[str, Any] | None]] = {}

    def manifest_of(self, path: Path) -> dict[str, Any] | None:
        if not path.stem.isdecimal():
            return None
        if path.parent not in self._above:
            folder, manifest = Path(os.path.abspath(path.parent)), None  # noqa: PTH100 - keeps links
            with contextlib.suppress(UserError):  # A damaged manifest is reported as a file of its own.
                manifest = read_manifest(folder.parent)
            self._above[path.parent] = folder.name, manifest
        name, manifest = self._above[path.parent]
        return manifest if frame_path("", int(path.stem)).parts == (name, path.name) else None


def _set_mark(path: Path, damaged: bool) -> bool:
    """False where the folder cannot be written."""
    try:
        if damaged:
            damage_mark(path).touch()
        else:
            damage_mark(path).unlink(missing_ok=True)
    except OSError:
        return False
    return True


def check_frame(path: Path, *, quick: bool = False, settings: dict[str, Any] | None = None) -> Frame:
    """The frame, or a `UserError` for its first problem.

    With the `settings` of the generated set that it belongs to, its labels must be exact too.
    """
    frame = read_frame(path)
    for name in frame.files.values():
        if not (path.parent / name).is_file():
            raise UserError(f"{path.parent / name} is missing, and {path.name} names it")
    if settings is not None:
        if (frame.extra.get("seed"), frame.extra.get("index")) != (settings.get("seed"), int(path.stem)):
            raise UserError(f"{path} has another seed or number than its path in this set")
        for kind in settings.get("keep", ()):
            if kind not in frame.files:
                raise UserError(f"{path} lacks its `{kind}`")
    if quick:
        return frame
    kinds = [kind for kind in SAMPLE_KINDS if kind in frame.files]
    if settings is not None and _check_sums(path, frame):
        # The images are as they were written, so only those that test the labels and camera are decoded.
        kinds = [kind for kind in kinds if kind in ("depth", "instances")] or kinds[:1]
    images = {kind: load_image(path, frame, kind) for kind in kinds}
    if "instances" in images and (
        frame.objects or settings is not None
    ):  # Others may have masks and no boxes.
        _check_instances(path, frame, images["instances"], images.get("depth") if settings else None)
    return frame


def _check_sums(path: Path, frame: Frame) -> bool:
    """Whether every file has a checksum. A file that differs from its own is a problem."""
    sums = frame.extra.get(CHECKSUMS)
    for kind, name in frame.files.items():
        file = path.parent / name
        if isinstance(sums, dict) and kind in sums and zlib.crc32(read_bytes(file)) != sums[kind]:
            raise UserError(f"{file} has changed since it was written")
    return isinstance(sums, dict) and sums.keys() >= frame.files.keys()


def _check_instances(path: Path, frame: Frame, instances: Array, true_depth: Array | None) -> None:
    shown = np.flatnonzero(np.bincount(instances[instances > 0])).tolist()
    unknown = set(shown) - {obj.id for obj in frame.objects}
    if unknown:
        raise UserError(f"{path} has no object {min(unknown)}, which its instance map shows")
    if true_depth is None:
        return
    ids = instances[::_STRIDE, ::_STRIDE]
    rows, columns = np.nonzero(ids)
    rays = frame.camera.rays(np.stack([columns, rows], axis=1) * _STRIDE)
    points = rays * true_depth[::_STRIDE, ::_STRIDE][rows, columns, None]
    slack = _BOX_SLACK + (frame.depth_scale or 0) * np.linalg.norm(rays, axis=1).max(initial=0)
    owners = ids[rows, columns]
    for obj in frame.objects:
        local = (points[owners == obj.id] - obj.translation) @ obj.rotation
        if not (np.abs(local) <= obj.size / 2 + slack).all():
            raise UserError(f"{path}: the box of object {obj.id} does not hold its pixels' depth")
