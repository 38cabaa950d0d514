"""What is made in advance for a drawn frame, since a browser cannot read 16-bit maps from disk."""

from __future__ import annotations

import contextlib
import math
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ...dataset.frame import Frame
from ...dataset.images import encode_image
from ...dataset.measured import measured_depth
from ...dataset.storage import load_image
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...system.digests import file_stamp
from ..panels import fitted, scaled
from .contents import Entry, Origin
from .images import frame_images
from .store import Store, key_of

_VERSION = 1
_WIDTH = 960
_POINTS = 120_000
_FARTHEST = 6  # times the median depth
_DEPTH_LEVELS = 16_000


def draw_frame(store: Store, entry: Entry) -> dict[str, Any]:
    """The files of its `images` (each with a note), its `points`, and its `truth` and `predicted` masks.

    `keys` are those under which the store remembers them. A damaged frame has none; its chunk tells why.
    """
    drawn: dict[str, Any] = {"images": {}, "keys": []}
    with contextlib.suppress(UserError):
        path, truth, key = _open(entry.truth)
        drawn |= store.remember(key, lambda: _draw_truth(store, path, truth)) | {"keys": [key]}
        if entry.prediction:
            its_path, found, its_key = _open(entry.prediction)
            if _mask_file(its_path, found) not in (None, _mask_file(path, truth)):
                drawn["keys"].append(key := key_of((key, its_key)))
                drawn["predicted"] = store.remember(key, lambda: _masks(store, its_path, found, truth.camera))
    return drawn


def _open(origin: Origin) -> tuple[Path, Frame, str]:
    """With a key that changes whenever one of the frame's files does."""
    if origin.file is None:
        raise UserError("a frame in memory has no files")
    path, frame = Path(origin.file), origin.read()
    stamps = [file_stamp(path.parent / name) for name in frame.files.values()]
    return path, frame, key_of((_VERSION, origin.stamp(), stamps))


def _mask_file(path: Path, frame: Frame) -> Path | None:
    return (path.parent / frame.files["instances"]).resolve() if "instances" in frame.files else None


def _draw_truth(store: Store, path: Path, frame: Frame) -> dict[str, Any]:
    size = fitted(frame.camera, min(frame.camera.width, _WIDTH))
    images = {
        kind: (
            None if image is None else store.add_image(encode_image(scaled(image, size), ".jpg", 88)),
            note,
        )
        for kind, image, note in frame_images(path, frame)
    }
    return {
        "images": images,
        "points": _points(store, path, frame),
        "truth": _masks(store, path, frame, frame.camera),
    }


def _points(store: Store, path: Path, frame: Frame) -> str | None:
    """The measured depth at every `step`th pixel in multiples of `unit`, as compressed differences."""
    try:
        depth = measured_depth(path, frame)
    except UserError:  # The image's note tells.
        return None
    if depth is None:
        return None
    step = math.ceil(math.sqrt(depth.size / _POINTS))
    depth = depth[::step, ::step]
    if not (known := np.isfinite(depth) & (depth > 0)).any():
        return None
    unit = _FARTHEST * float(np.median(depth[known])) / _DEPTH_LEVELS
    levels = np.rint(np.where(known & (depth < unit * _DEPTH_LEVELS), depth / unit, 0))
    differences = zlib.compress(np.diff(levels.ravel(), prepend=0).astype("<i2").tobytes(), 1)
    return store.add_script(
        {"step": step, "columns": depth.shape[1], "unit": unit, "differences": differences}
    )


def _masks(store: Store, path: Path, frame: Frame, camera: Camera) -> str | None:
    """Each id's outline as an SVG path, in the pixels of `camera`."""
    with contextlib.suppress(UserError):
        if "instances" in frame.files:
            return store.add_script(
                dict(_outlines(load_image(path, frame, "instances"), frame.camera, camera))
            )
    return None


def _outlines(instances: Array, own: Camera, camera: Camera) -> Iterator[tuple[int, str]]:
    for number in (np.flatnonzero(np.bincount(instances.ravel())[1:]) + 1).tolist():
        rings = cv2.findContours(
            (instances == number).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )[0]
        pixels = (np.rint(camera.project(own.rays(ring[:, 0]))).astype(int) for ring in rings)
        yield number, "".join(f"M{' '.join(map(str, ring.ravel().tolist()))}Z" for ring in pixels)
