"""What the writers share."""

from __future__ import annotations

import json
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ....geometry.arrays import Array
from ....geometry.raycast import Window, screen_window
from ...folder import WRITTEN_BY
from ...formats.encoding import CHECKSUMS
from ...formats.location import without_location
from ...formats.photo_header import exif_orientation, photo_suffix
from ...frame import Frame
from ...images import encode_image, read_bytes
from ...models import model_file, with_models
from ...storage import load_image


@dataclass(frozen=True, eq=False)
class Item:
    """One frame to convert, and the file beside which its images lie."""

    name: str
    path: Path
    frame: Frame

    def with_models(self) -> Item:
        """With the triangles of its meshes. For a worker to call, as they are too large to send to it."""
        return replace(self, frame=with_models(self.frame, self.path))

    def image(self, kind: str) -> Array | None:
        """As `load_image`; None if the frame has none of that kind."""
        return load_image(self.path, self.frame, kind) if kind in self.frame.files else None

    def instances(self) -> Array | None:
        """The instance map, if it is of these objects, and not one that their input frame left behind."""
        if "annotation" in self.frame.extra:
            return None
        if not self.has_scores or WRITTEN_BY in self.frame.extra:
            return self.image("instances")
        instances = None if ".." in self.frame.files.get("instances", "") else self.image("instances")
        return instances if instances is not None and _lies_in_boxes(instances, self.frame) else None

    @property
    def has_scores(self) -> bool:
        return any(obj.score is not None for obj in self.frame.objects)

    def sensed_depth(self) -> Array | None:
        """z from the matcher's disparity where there is one, else the frame's depth."""
        if self.frame.camera.baseline is not None and (disparity := self.image("disparity")) is not None:
            return self.frame.camera.disparity_to_depth(disparity)
        return self.image("depth")

    def stored(self, kind: str) -> bytes:
        """The bytes of one of its files, with no GPS position, once it is known to be intact."""
        data, sums = read_bytes(self.path.parent / self.frame.files[kind]), self.frame.extra.get(CHECKSUMS)
        if not isinstance(sums, dict) or sums.get(kind) != zlib.crc32(data):
            self.image(kind)
        return without_location(data)

    def view_suffix(self, kind: str) -> str:
        return ".jpg" if self.frame.files.get(kind, "").lower().endswith((".jpg", ".jpeg")) else ".png"

    def view(self, kind: str, suffix: str) -> bytes:
        """A photograph as an upright 8-bit .jpg or .png: not encoded again where it is one already."""
        data = read_bytes(self.path.parent / self.frame.files[kind])
        plain = suffix == ".jpg" or data[24:26] in (b"\x08\x00", b"\x08\x02")  # 8 bits, grey or RGB
        if photo_suffix(data) == suffix and exif_orientation(data) == 1 and plain:
            return self.stored(kind)
        return encode_image(load_image(self.path, self.frame, kind), suffix)


def _lies_in_boxes(instances: Array, frame: Frame) -> bool:
    """Whether most labelled pixels are within the outline of the box with their id."""
    image = Window(0, 0, frame.camera.width, frame.camera.height)
    patches = ((obj.id, screen_window(frame.camera, obj, image).within(image)) for obj in frame.objects)
    inside = sum(np.count_nonzero(instances[patch] == id) for id, patch in patches)
    return 2 * inside >= np.count_nonzero(instances)


class Writer(ABC):
    """Fills a folder. For each frame in order, `plan` gives work for any process, and `add` takes its result.

    A result may come back from a journal as JSON. `files` closes what is open when the conversion ends,
    for whatever reason.
    """

    parallel = True

    def __init__(self, out: Path, files: ExitStack) -> None:
        self.out, self.files = out, files
        self.notes: list[str] = []
        self.boxes_for_meshes = 0

    @abstractmethod
    def plan(self, item: Item) -> Callable[[], Any]: ...

    def count_boxes(self, item: Item) -> None:
        """For a format with models: count the meshes whose box has to stand in."""
        meshes = (obj for obj in item.frame.objects if obj.shape == "mesh" and obj.triangles is None)
        self.boxes_for_meshes += sum(not obj.parts and not model_file(obj, item.path) for obj in meshes)

    def add(self, result: Any) -> None:
        return None

    def finish(self) -> None:
        return None


class JsonStream:
    """A JSON list or object that is written entry by entry, one to a line."""

    def __init__(self, path: Path, start: str, end: str) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file, self._end, self._between = path.open("w", encoding="ascii"), end, "\n"
        self._file.write(start)

    def add(self, text: str, key: int | None = None) -> None:
        self._file.write(self._between + ("" if key is None else f'"{key}": ') + text)
        self._between = ",\n"

    def close(self) -> None:
        if not self._file.closed:
            with self._file:
                self._file.write(f"\n{self._end}\n")


def to_json(value: Any) -> str:
    """Arrays become lists, rounded as in frame files."""

    def listed(values: Array) -> Any:
        return (values if values.dtype.kind != "f" else np.round(values.astype(float), 9) + 0.0).tolist()

    return json.dumps(value, default=listed, allow_nan=False)


def put(path: Path, data: bytes | str) -> None:
    """Write a file of the staged folder, which needs no atomic write: the folder is renamed as one."""
    data = data.encode() if isinstance(data, str) else data
    try:
        path.write_bytes(data)
    except FileNotFoundError:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
