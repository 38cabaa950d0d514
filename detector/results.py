"""What `detect` writes, and where it may write it."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from ..dataset.draw import OVERLAY_SUFFIX, draw_objects, object_colour
from ..dataset.folder import DETECTION_KEYS, ORIGIN, WORLD_BOXES
from ..dataset.formats.encoding import encode_near_depth
from ..dataset.frame import Frame
from ..dataset.images import IMAGE_SUFFIXES, encode_image, to_rgb
from ..dataset.outputs import OutputGuard
from ..geometry.arrays import Array
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject
from ..stereo.preview import colour_disparity
from ..stereo.recordings.observation import MADE_IMAGES, Observation
from ..stereo.recordings.reader import Reader
from ..system.files import check_writable
from ..system.locks import locked_folder
from ..system.paths import relative_path
from .detections import Detections


class ResultWriter(ExitStack):
    """Writes the frame files for what `reader` gives into the folder `out`, or one into a .json file.

    What is in the way is refused at once, before anything is written. `endings` name the images, by kind.
    """

    def __init__(
        self, reader: Reader, out: Path, overlay: bool, endings: dict[str, str] = MADE_IMAGES
    ) -> None:
        super().__init__()
        self._out, self._overlay, self._endings, self._locked = out, overlay, endings, False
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
        """How many boxes an earlier detection has, if it is of this `origin` and has all its files."""
        path = self.path(observation.name)
        data = self._guard.own_frame(path) if origin else None
        if data is None or data.get(ORIGIN) != origin:
            return None
        files, made = data["files"], self._made_files(path, observation)
        if not _input_files(path, observation).items() <= files.items():
            return None
        complete = all((path.parent / made[kind]).is_file() for kind in made.keys() & files.keys())
        return len(data["objects"]) if complete and _overlay_of(path).is_file() == self._overlay else None

    def write(self, observation: Observation, found: Detections, origin: str | None) -> None:
        """Write the frame file, its masks, its overlay and the images that no file holds yet, all or none."""
        path, frame = self.path(observation.name), found.frame
        images = observation.unstored | {"depth": found.depth, "instances": found.instances}
        files, contents = _input_files(path, observation), {}
        for kind, name in self._made_files(path, observation).items():
            if (image := images[kind]) is None:
                continue
            files[kind] = name
            if kind == "depth":
                contents[name], scale = encode_near_depth(image)
                frame = replace(frame, depth_scale=scale)
            else:
                contents[name] = encode_image(image, Path(name).suffix)
        extra = {key: value for key, value in frame.extra.items() if key not in DETECTION_KEYS}
        if frame.world_to_camera is not None:
            extra[WORLD_BOXES] = [_world_box(found, obj) for obj in found.objects]
        frame = replace(frame, files=files, extra=extra | ({ORIGIN: origin} if origin else {}))
        if self._overlay:
            drawn = draw_detections(_background(observation), frame, found.instances)
            contents[_overlay_of(path).name] = encode_image(drawn, ".jpg", 90)
        replaces = path.exists()
        self._guard.write_frame(path, frame, contents, source=observation.source)
        if replaces and not self._overlay:
            _overlay_of(path).unlink(missing_ok=True)  # It shows the boxes of the earlier run.

    def _made_files(self, path: Path, observation: Observation) -> dict[str, str]:
        """The names, by kind, of the images that go beside the frame file at `path`."""
        return {kind: path.stem + self._endings[kind] for kind in _made_kinds(observation)}


def draw_detections(image: Array, frame: Frame, instances: Array | None = None) -> Array:
    """Draw each box of a frame with its id and score, and tint its mask.

    Args:
        image: The rectified left view at any scale, RGB uint8 (height, width, 3).
        frame: The camera and its objects, as a `Detector` gives them.
        instances: The masks, as `Detections.instances`.

    Returns:
        A new RGB uint8 image.
    """
    canvas = draw_objects(image if instances is None else _tinted(image, instances), frame)
    camera, size = (
        frame.camera.resized(canvas.shape[1], canvas.shape[0]),
        max(0.35, max(canvas.shape[:2]) / 2000),
    )
    for obj in reversed(frame.objects):
        corners = obj.corners()
        if obj.score is None or corners[:, 2].min() < 0.01:
            continue
        text, pixels = f"{obj.id}: {obj.score:.2f}", camera.project(corners)
        (width, height), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
        x = int(np.clip(pixels[:, 0].mean() - width / 2, 0, canvas.shape[1] - width))
        y = int(np.clip(pixels[:, 1].min() - 4, height + 2, canvas.shape[0] - 3))
        colour, weight = object_colour(obj.id), max(1, round(1.6 * size))
        cv2.rectangle(canvas, (x - 1, y - height - 2), (x + width, y + 2), colour, cv2.FILLED)
        ink = (0, 0, 0) if np.dot(colour, (0.3, 0.59, 0.11)) > 130 else (255, 255, 255)
        cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, ink, weight, cv2.LINE_AA)
    return canvas


def _tinted(image: Array, instances: Array) -> Array:
    ids: Array = cv2.resize(instances, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    colours = np.array([object_colour(id) for id in range(int(ids.max()) + 1)], np.uint8)
    canvas = np.array(to_rgb([image])[0])
    cv2.copyTo(
        cv2.addWeighted(canvas, 0.6, colours.take(ids, axis=0), 0.4, 0), (ids > 0).view(np.uint8), canvas
    )
    return canvas


def _world_box(found: Detections, obj: PosedObject) -> dict[str, Any]:
    position, quaternion = (part.round(6).tolist() for part in found.world_pose(obj))
    return {"id": obj.id, "position": position, "quaternion": quaternion, "size": obj.size.round(6).tolist()}


def _made_kinds(observation: Observation) -> list[str]:
    return [*observation.unstored, *(["depth"] if observation.pair else []), "instances"]


def _input_files(path: Path, observation: Observation) -> dict[str, str]:
    made = _made_kinds(observation)
    return {
        kind: relative_path(file, path.parent) for kind, file in observation.files.items() if kind not in made
    }


def _overlay_of(path: Path) -> Path:
    return path.with_name(path.stem + OVERLAY_SUFFIX)


def _background(observation: Observation) -> Array:
    """The left image, or else the depth in dim colours."""
    if (image := observation.image()) is not None:
        return image
    assert observation.depth is not None
    return colour_disparity(1 / observation.depth) // 2
