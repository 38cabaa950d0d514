"""What `detect` writes, and where it may write it."""

from __future__ import annotations

import json
import logging
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..dataset.draw import OVERLAY_SUFFIX, draw_objects, object_colour
from ..dataset.encoding import encode_near_depth
from ..dataset.files import read_json
from ..dataset.frame import Frame, frame_to_dict, frame_to_json
from ..dataset.images import encode_image
from ..dataset.storage import load_image
from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..stereo.pair_check import Pair
from ..stereo.preview import colour_disparity
from ..stereo.recordings.sources import MADE_IMAGES, Observation
from ..system.files import commit_files
from ..system.paths import relative_path

MARK = "detection"
"""The key that only `detect` puts in a frame file: a checksum of the objects, which shows any edit."""

ORIGIN = "detection_origin"
"""The key of a digest of all that the detection was made from: see `reuse`."""


logger = logging.getLogger(__name__)


def read_detection(path: Path) -> dict[str, Any] | None:
    """The contents of a file that `detect` wrote, if no box has been edited or approved since."""
    try:
        data = read_json(path)
        return data if data[MARK] == _checksum(data["objects"]) and "annotation" not in data else None
    except (UserError, TypeError, KeyError):
        return None


def is_detection(path: Path) -> bool:
    return read_detection(path) is not None


def _checksum(objects: Any) -> int:
    return zlib.crc32(json.dumps(objects, sort_keys=True).encode())


def check_free(path: Path) -> None:
    if path.exists() and not is_detection(path):
        raise UserError(
            f"{path} exists and is not a detection, or has been edited, so it is kept; give another --out"
        )


def stored_paths(path: Path, seen: Observation) -> dict[str, str]:
    """The images that exist already, as the frame file at `path` names them."""
    return {kind: relative_path(file, path.parent) for kind, file in seen.files.items()}


def own_files(path: Path, seen: Observation, overlay: bool) -> list[Path]:
    """The images that `write_result` puts beside the frame file."""
    endings = [MADE_IMAGES[kind] for kind in seen.made] + [OVERLAY_SUFFIX] * overlay
    return [path.with_name(path.stem + ending) for ending in endings]


def write_result(path: Path, seen: Observation, found: Frame, overlay: bool, origin: str | None) -> None:
    """Write the frame file, its overlay and the images that were made for it, all or none."""
    check_free(path)
    files, extra = stored_paths(path, seen), {MARK: _checksum(frame_to_dict(found)["objects"])}
    frame = replace(seen.frame, objects=found.objects, extra=extra | ({ORIGIN: origin} if origin else {}))
    contents: dict[str, bytes] = {}
    for kind, image in seen.made.items():
        name = files[kind] = path.stem + MADE_IMAGES[kind]
        if kind == "depth":
            contents[name], scale = encode_near_depth(image)
            frame = replace(frame, depth_scale=scale)
        else:
            contents[name] = encode_image(image, ".jpg")
    drawn = path.with_name(path.stem + OVERLAY_SUFFIX)
    inputs = {file.resolve() for file in seen.files.values()}
    if taken := inputs & {file.resolve() for file in own_files(path, seen, True)}:
        raise UserError(f"{taken.pop()} is also an input; give another --out")
    if overlay:
        contents[drawn.name] = encode_image(draw_detections(_background(seen), frame), ".jpg", 90)
    elif path.exists():
        drawn.unlink(missing_ok=True)  # It shows the boxes of an earlier run.
    commit_files(path.parent, contents | {path.name: frame_to_json(replace(frame, files=files)).encode()})


def draw_detections(image: Array, frame: Frame) -> Array:
    """A copy of the frame's RGB image with each box, and its score above it."""
    canvas = draw_objects(image, frame)
    size = max(0.35, max(canvas.shape[:2]) / 2000)
    for obj in reversed(frame.objects):
        corners = obj.corners()
        if obj.score is None or corners[:, 2].min() < 0.01:
            continue
        text, pixels = f"{obj.score:.2f}", frame.camera.project(corners)
        (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
        x = int(np.clip(pixels[:, 0].mean() - width / 2, 0, canvas.shape[1] - width))
        y = int(np.clip(pixels[:, 1].min() - 4, height + 2, canvas.shape[0] - 3))
        colour, weight = object_colour(obj.id), max(1, round(1.6 * size))
        cv2.rectangle(canvas, (x - 1, y - height - 2), (x + width, y + 2), colour, cv2.FILLED)
        ink = (0, 0, 0) if np.dot(colour, (0.3, 0.59, 0.11)) > 130 else (255, 255, 255)
        cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, ink, weight, cv2.LINE_AA)
    return canvas


def _background(seen: Observation) -> Array:
    """The left image, or else the depth in dim colours."""
    if isinstance(seen.measured, Pair):
        return seen.measured.left
    if "left" in seen.made:
        return seen.made["left"]
    if "left" in seen.files:
        left = seen.files["left"]
        try:
            return load_image(left, replace(seen.frame, files={"left": left.name}), "left")
        except UserError:
            logger.warning("%s is missing, damaged or of another size, so boxes are drawn on depth.", left)
    return colour_disparity(1 / seen.measured) // 2
