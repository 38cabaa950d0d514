"""From any kind of camera that a user has to a rig and its rectified camera."""

from __future__ import annotations

import logging
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from ..geometry.arrays import Array
from ..geometry.camera import MAX_SIDE, NAMED_CAMERAS, Camera
from ..geometry.errors import UserError, error_context
from .calibration import SUFFIXES
from .calibration.build import build_rig
from .calibration.choice import Request, same_aspect
from .calibration.documents import NUMBERS, as_document
from .calibration.entries import Entries, Size
from .calibration.read import read_calibration, read_entries
from .rectification import Rig

_Part: TypeAlias = str | Path | Mapping[str, Any]
CameraSource: TypeAlias = (
    Camera | Rig | _Part | Sequence[_Part] | Array | Sequence[float] | Sequence[Sequence[float]]
)
"""What every function takes as a camera; see `load_rig`."""

_MAX_FILES = 4
_TYPED = re.compile(r"[\[(\s]*[-+.\d][-+.\deE\s,;\[\]()]*[,\s][-+.\deE\s,;\[\]()]*")

logger = logging.getLogger(__name__)


def load_camera(
    source: CameraSource, size: Size | None = None, *, baseline: float | None = None, rescale: bool = False
) -> Camera:
    """The rectified camera of a calibration, in whatever form you have it.

    Args:
        source: As for `load_rig`.
        size: (width, height) in pixels. A named camera takes any size, keeping its horizontal view.
        baseline: The distance between the eyes in metres, in place of the source's.
        rescale: The images were scaled, not cropped, from the calibration's size.

    Returns:
        The `Camera`, in pixels and metres.
    """
    if size is not None and (named := _named(source)):
        scale = size[0] / named.width
        cx, cy = ((side - 1) / 2 for side in size)
        source = Camera(*size, named.fx * scale, named.fy * scale, cx, cy, named.baseline)
    return load_rig(source, size, baseline=baseline, rescale=rescale).camera


def load_rig(
    source: CameraSource, size: Size | None = None, *, baseline: float | None = None, rescale: bool = False
) -> Rig:
    """Read a camera or a stereo pair's calibration, in whatever form you have it.

    Args:
        source: Calibration files or their folder; "FILE:NAME" or "FILE:LEFT,RIGHT" to choose among a file's
            cameras; a name such as "zed2"; a rectified `Camera`; a `Rig`; (fx, fy, cx, cy) or K in pixels,
            perhaps followed by the baseline, as numbers or as text; or what a file would hold, as one or two
            dictionaries, such as ROS `CameraInfo` messages.
        size: (width, height) of one eye's images, in pixels. Needed where the source states none.
        baseline: The distance between the eyes in metres, in place of the source's.
        rescale: The images were scaled, not cropped, from the calibration's size. Without it, a
            calibration for another size is refused.

    Returns:
        The `Rig`: `rig.rectify(left, right)` gives rectified images, and `rig.camera` describes them.
    """
    if size is not None and not all(0 < side <= MAX_SIDE for side in size):
        raise UserError(f"the image is {size[0]}x{size[1]}; each side must be 1 to {MAX_SIDE}")
    if baseline is not None and not 0 < baseline < 10:
        raise UserError(f"the baseline is {baseline:g}; give it in metres, such as 0.12")
    request = Request(size and (size[0], size[1]), baseline, rescale)
    source = _named(source) or source
    if isinstance(source, Rig | Camera):
        return _fitted(source if isinstance(source, Rig) else Rig(source, stated=source), request)
    if paths := _paths(source):
        files, names = _files(paths)
        parts, label = [part for file in files for part in read_entries(file)], " and ".join(map(str, files))
        request = request._replace(names=names)
    else:
        parts, label = _given_entries(source), "the camera"
    with error_context(label):
        return _fitted(build_rig(read_calibration(parts, request), request), request)


def load_single_rig(
    source: CameraSource, size: Size, *, rectified: bool | None = None, rescale: bool = False
) -> Rig:
    """The rig of photos from the left or only camera; it has `lenses` only if they need undistorting.

    No pair can show whether they are `rectified`. By default one camera's are raw, and a stereo rig's not.
    """
    rig = load_rig(source, size, rescale=rescale)
    if rectified is None and rig.lenses:
        rectified = len(rig.lenses) == 2
        kind = "rectified left images" if rectified else "raw"
        logger.warning("Photos are taken as %s; if they are not, give `rectified=%s`.", kind, not rectified)
        if rectified:
            rig.check_rectified_camera()
    return Rig(rig.stated or rig.camera) if rectified else rig


def camera_files(source: CameraSource | None) -> list[Path]:
    """The files that `load_rig` reads for a source, which no output may replace."""
    paths = _paths(source)
    return _files(paths)[0] if paths and not _named(source) else []


def _listed(source: object) -> list[Any]:
    return list(source) if isinstance(source, list | tuple) else [source]


def _paths(source: object) -> list[str]:
    """The files, folders or name that a source lists; none for the other kinds."""
    parts = _listed(source)
    paths = [os.fspath(part) for part in parts if isinstance(part, str | os.PathLike)]
    return paths if len(paths) == len(parts) and not _TYPED.fullmatch(" ".join(paths)) else []


def _named(source: object) -> Camera | None:
    paths = _paths(source)
    return NAMED_CAMERAS.get(paths[0].lower()) if len(paths) == 1 else None


def _given_entries(source: object) -> list[Entries]:
    """Dictionaries or numbers, as a file would hold them."""
    parts = _listed(source)
    if parts and all(isinstance(part, Mapping) for part in parts):
        return [Entries(as_document(part)) for part in parts]
    if not isinstance(source, str | list | tuple) and not hasattr(source, "__array__"):
        raise UserError(f"the camera is a {type(source).__name__}; give a Camera, a calibration file or K")
    return [
        Entries(
            {NUMBERS: as_document(source if isinstance(source, str | list | tuple) else np.asarray(source))}
        )
    ]


def _files(sources: list[str]) -> tuple[list[Path], tuple[str, ...]]:
    """The files, and the names chosen by `FILE:NAME,NAME`."""
    files: list[Path] = []
    names: list[str] = []
    for source in sources:
        path, (start, _, choice) = Path(source).expanduser(), source.rpartition(":")
        if not path.exists() and start and choice and Path(start).expanduser().exists():
            path, names = Path(start).expanduser(), names + [name.strip() for name in choice.split(",")]
        if path.is_dir():
            files += sorted(p for p in path.iterdir() if p.suffix.lower() in SUFFIXES and p.name[0] != ".")
        elif path.exists():
            files.append(path)
        else:
            raise UserError(
                f"there is no file {path}; give a calibration file, the numbers fx,fy,cx,cy,baseline, or "
                f"one of {', '.join(NAMED_CAMERAS)}"
            )
    if not 0 < len(files) <= _MAX_FILES:
        where = ", ".join(sources)
        raise UserError(
            f"found {len(files)} calibration files in {where}; name the 1 to {_MAX_FILES} of one rig"
        )
    return files, tuple(names)


def _fitted(rig: Rig, request: Request) -> Rig:
    """The rig at the images' size, and with the baseline that was asked for."""
    own, size = (rig.camera.width, rig.camera.height), request.size
    if size is not None and size != own:
        if not (request.rescale and same_aspect(own, size)):
            hint = ", or `rescale=True` if the images were only scaled" if same_aspect(own, size) else ""
            raise UserError(
                f"the calibration is for images of {own[0]}x{own[1]}, not {size[0]}x{size[1]}; "
                f"give the calibration of this size{hint}"
            )
        rig = rig.resized(*size)
    return rig if request.baseline is None else rig.with_baseline(request.baseline)
