"""Writing COCO instance annotations of the left views."""

from __future__ import annotations

import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ...geometry.arrays import Array
from ...geometry.raycast import Window, pixel_box
from ...geometry.shapes import Shape
from ..frame import frame_to_dict
from .jobs.writing import Item, JsonStream, Writer, put, to_json
from .masks.files import mask_rle
from .masks.silhouettes import left_silhouettes, mask_windows, pixels_of

CATEGORIES = {shape: number for number, shape in enumerate(get_args(Shape), start=1)}
"""The same in every export, so that separately converted training and validation sets agree."""

_KEPT = ("name", "symmetry", "rotation", "translation", "size", "occlusion", "truncation", "score")

_Record = tuple[dict[str, Any], list[dict[str, Any]]]


class CocoWriter(Writer):
    def __init__(self, out: Path, files: ExitStack) -> None:
        super().__init__(out, files)
        categories = [{"id": n, "name": shape, "supercategory": "object"} for shape, n in CATEGORIES.items()]
        head = {"info": {"description": "PrimitivePose"}, "licenses": [], "categories": categories}
        self._file, self._tail = out / "annotations.json", out / "tail"
        self._images = files.enter_context(
            closing(JsonStream(self._file, f'{to_json(head)[:-1]},\n"images": [', "],"))
        )
        self._annotations = files.enter_context(closing(JsonStream(self._tail, '"annotations": [', "]}")))
        self._image_id = self._annotation_id = self._blank = 0

    def plan(self, item: Item) -> Callable[[], _Record]:
        self._blank += "left" not in item.frame.files
        return partial(_write_image, item, self.out / "images")

    def add(self, result: _Record) -> None:
        image, annotations = result
        self._image_id += 1
        self._images.add(to_json({"id": self._image_id} | image))
        for annotation in annotations:
            self._annotation_id += 1
            self._annotations.add(
                to_json({"id": self._annotation_id, "image_id": self._image_id} | annotation)
            )

    def finish(self) -> None:
        self.files.close()
        with self._file.open("ab") as file, self._tail.open("rb") as tail:
            shutil.copyfileobj(tail, file)
        self._tail.unlink()
        if self._blank:
            self.notes.append(f"frames with no left view, and so with annotations only: {self._blank:,}")


def _write_image(item: Item, folder: Path) -> _Record:
    frame, camera, suffix = item.frame, item.frame.camera, item.view_suffix("left")
    if "left" in frame.files:
        put(folder / (item.name + suffix), item.view("left", suffix))
    data, instances = frame_to_dict(frame), item.instances()
    annotations = []
    for entry, window, visible in _masks(item, data["objects"], instances):
        if box := pixel_box(visible, window):
            x0, y0, x1, y1 = box
            annotation = {
                "category_id": CATEGORIES[entry["shape"]],
                "iscrowd": 0,
                "bbox": [x0, y0, x1 - x0 + 1, y1 - y0 + 1],
                "area": np.count_nonzero(visible),
                "segmentation": mask_rle(visible, window, camera.width, camera.height),
                "object_id": entry["id"],
            }
            annotations.append(annotation | {key: entry[key] for key in _KEPT if key in entry})
    image = {"file_name": item.name + suffix, "width": camera.width, "height": camera.height}
    return image | {"camera": data["camera"]}, annotations


def _masks(
    item: Item, entries: list[dict[str, Any]], instances: Array | None
) -> Iterator[tuple[dict[str, Any], Window, Array]]:
    """Each object's entry and visible pixels. In a frame with masks and no boxes, every mask is a `mesh`."""
    if instances is None:
        silhouettes = left_silhouettes(
            item.frame.camera, item.with_models().frame.objects, item.image("depth"), None
        )
        for entry, silhouette in zip(entries, silhouettes, strict=True):
            yield entry, silhouette.window, silhouette.visible
        return
    windows = mask_windows(instances)
    for entry in entries or [{"id": id, "shape": "mesh"} for id in windows]:
        if window := windows.get(entry["id"]):
            yield entry, window, instances[pixels_of(window)] == entry["id"]
