"""What `detect` writes, and where it may write it."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ..dataset.draw import OVERLAY_SUFFIX, draw_objects, object_colour
from ..dataset.encoding import encode_near_depth
from ..dataset.frame import Frame
from ..dataset.images import IMAGE_SUFFIXES, encode_image
from ..dataset.outputs import OutputGuard
from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..stereo.preview import colour_disparity
from ..stereo.recordings.observation import MADE_IMAGES, Observation
from ..stereo.recordings.reader import Reader
from ..system.files import check_writable
from ..system.locks import locked_folder
from ..system.paths import relative_path

ORIGIN = "detection_origin"
"""The key of a digest of all that the detection was made from: see `reuse`."""


class ResultWriter(ExitStack):
    """Writes the frame files for what `reader` gives into the folder `out`, or one into a .json file.

    What is in the way is refused at once, before anything is written.
    """

    def __init__(self, reader: Reader, out: Path, overlay: bool) -> None:
        super().__init__()
        self._out, self._overlay, self._locked = out, overlay, False
        self._single = out.suffix.lower() == ".json" and not out.is_dir()
        if self._single and reader.total != 1:
            raise UserError(f"{out} can hold only one frame, and there are more; give `out=` a folder")
        if not (self._single or out.is_dir()) and (out.exists() or out.suffix.lower() in IMAGE_SUFFIXES):
            raise UserError(
                f"cannot write frames to {out}; give `out=` a folder, or a name that ends in .json"
            )
        check_writable(out.parent if self._single else out)
        self._guard = OutputGuard("detect", reader.inputs, any_source=self._single)
        for name, source in reader.sources.items():
            self._guard.check_frame(self.path(name), source)

    def lock(self) -> None:
        """Keep other runs out of the folder until this `with` block ends. It makes the folder."""
        if not (self._single or self._locked):
            self.enter_context(locked_folder(self._out))
            self._locked = True

    def path(self, name: str) -> Path:
        return self._out if self._single else self._out / name

    def boxes_already_found(self, observation: Observation, origin: str | None) -> int | None:
        """How many boxes an earlier detection has, if it is of this `origin` and has just the same files."""
        path = self.path(observation.name)
        data = self._guard.own_frame(path) if origin else None
        if data is None or data.get(ORIGIN) != origin or data.get("files") != _files(path, observation):
            return None
        made = (path.parent / data["files"][kind] for kind in observation.unstored)
        complete = all(map(Path.is_file, made)) and _overlay_of(path).is_file() == self._overlay
        return len(data["objects"]) if complete else None

    def write(self, observation: Observation, found: Frame, origin: str | None) -> None:
        """Write the frame file, its overlay and the images that no file holds yet, all or none."""
        path = self.path(observation.name)
        extra = {ORIGIN: origin} if origin else {}
        frame = replace(
            observation.frame, objects=found.objects, files=_files(path, observation), extra=extra
        )
        contents: dict[str, bytes] = {}
        for kind, image in observation.unstored.items():
            if kind == "depth":
                contents[frame.files[kind]], scale = encode_near_depth(image)
                frame = replace(frame, depth_scale=scale)
            else:
                contents[frame.files[kind]] = encode_image(image, ".jpg")
        if self._overlay:
            drawn = draw_detections(_background(observation), frame)
            contents[_overlay_of(path).name] = encode_image(drawn, ".jpg", 90)
        replaces = path.exists()
        self._guard.write_frame(path, frame, contents, source=observation.source)
        if replaces and not self._overlay:
            _overlay_of(path).unlink(missing_ok=True)  # It shows the boxes of the earlier run.


def draw_detections(image: Array, frame: Frame) -> Array:
    """Draw each box of a frame, with its score above it.

    Args:
        image: The rectified left view, RGB uint8 (height, width, 3).
        frame: The camera and its objects, as a `Detector` gives them.

    Returns:
        A new RGB uint8 image.
    """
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


def _files(path: Path, observation: Observation) -> dict[str, str]:
    """The `files` of the frame file at `path`."""
    stored = {kind: relative_path(file, path.parent) for kind, file in observation.files.items()}
    return stored | {kind: path.stem + MADE_IMAGES[kind] for kind in observation.unstored}


def _overlay_of(path: Path) -> Path:
    return path.with_name(path.stem + OVERLAY_SUFFIX)


def _background(observation: Observation) -> Array:
    """The left image, or else the depth in dim colours."""
    if (image := observation.image()) is not None:
        return image
    assert observation.depth is not None
    return colour_disparity(1 / observation.depth) // 2
