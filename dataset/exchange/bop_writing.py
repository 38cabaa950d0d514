"""Writing a BOP data set: the left eye under the plain names, the right eye with the suffix `_right`."""

from __future__ import annotations

import contextlib
from collections import Counter, deque
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.raycast import pixel_box
from ...geometry.shapes import PosedObject
from ...geometry.transforms import rigid
from ..folder import FRAMES_PER_FOLDER
from ..formats.encoding import DEPTH_STEPS, encode_near_depth
from ..formats.photo_header import photo_suffix
from ..models import MODELS, model_file, read_model
from .bop_models import MM, write_model
from .jobs.writing import Item, JsonStream, Writer, put, to_json
from .masks.files import mask_png
from .masks.silhouettes import Silhouette, in_right_eye, left_silhouettes, pixels_of, right_silhouettes
from .models.solids import OWN, solid_key, with_fixed_axes

MAX_MODELS = 999_999
MODELS_PER_PART = 100_000

_TARGET_VISIBILITY = 0.1


class _Slot(NamedTuple):
    root: Path
    split: str
    scene: int
    image: int

    @property
    def folder(self) -> Path:
        return self.root / self.split / f"{self.scene:06d}"


class _Record(NamedTuple):
    """A frame's entries: JSON by file name, JSON by new `obj_id`, and the count of each visible `obj_id`."""

    tables: dict[str, str]
    models: list[tuple[int, str]]
    targets: list[tuple[int, int]]


class BopWriter(Writer):
    """Every solid gets one exact model. When `models_per_part` are used up, another data set begins.

    The meshes in the `models` of the set at `source` come first, by name, so that all its exports agree.
    """

    def __init__(self, out: Path, files: ExitStack, split: str, models_per_part: int, source: Path) -> None:
        super().__init__(out, files)
        stored = sorted(source.glob(f"{MODELS}/*.glb")) or sorted(source.glob(f"../{MODELS}/*.glb"))
        self._fixed_ids = {file.name: obj_id for obj_id, file in enumerate(stored, start=1)}
        self._unused_ids: dict[str, int] = {}
        self._last_id = 0
        self._limit, self._parts, self._suffix = models_per_part, 0, ""
        self._slot = _Slot(out, split, -1, 0)
        self._planned: deque[_Slot] = deque()
        self._models: dict[bytes, tuple[int, bytes]] = {}
        self._open: dict[Path, JsonStream] = {}
        files.callback(self._close, ())

    def plan(self, item: Item) -> Callable[[], _Record]:
        fixed = [with_fixed_axes(obj) for obj in item.frame.objects]
        keys = [solid_key(obj) for obj in fixed]
        slot = self._slot._replace(image=self._slot.image + 1)
        full = self._models and len(self._models) + len(set(keys) - self._models.keys()) > self._limit
        if full or not self._parts:
            slot = slot._replace(root=self.out / f"part_{self._parts:03d}", image=FRAMES_PER_FOLDER)
            self._parts, self._models = self._parts + 1, {}
            self._unused_ids, self._last_id = dict(self._fixed_ids), len(self._fixed_ids)
            camera = {
                key: getattr(item.frame.camera, key) for key in ("width", "height", "fx", "fy", "cx", "cy")
            }
            put(slot.root / "camera.json", to_json(camera | {"depth_scale": DEPTH_STEPS[0] * MM}))
        if slot.image == FRAMES_PER_FOLDER:
            slot = slot._replace(scene=slot.scene + 1, image=0)
        self._slot = slot
        self._planned.append(slot)
        if "left" in item.frame.files:  # BOP's tools take one ending for all of a split.
            self._suffix = self._suffix or item.view_suffix("left")
        poses, new = [], {}
        for index, (obj, renamed, key) in enumerate(zip(item.frame.objects, fixed, keys, strict=True)):
            if key not in self._models:  # The model has the axes of its first instance.
                obj_id = self._new_id(obj, item)
                new[obj_id] = index
                self._models[key] = obj_id, np.linalg.solve(renamed.rotation, obj.rotation).tobytes()
            obj_id, rotation = self._models[key]
            poses.append((obj_id, renamed.rotation @ np.frombuffer(rotation).reshape(3, 3)))
        self.count_boxes(item)
        return partial(_write_frame, item, slot, self._suffix or ".png", poses, new)

    def _new_id(self, obj: PosedObject, item: Item) -> int:
        """BOP has no scale, so a stored mesh at another size is another model."""
        file = model_file(obj, item.path)
        if file and file.name in self._unused_ids and np.allclose(obj.size, read_model(file).size, atol=1e-7):
            return self._unused_ids.pop(file.name)
        self._last_id += 1
        return self._last_id

    def add(self, result: _Record) -> None:
        result, slot = _Record(*result), self._planned.popleft()
        root = slot.root
        self._close((slot.folder, root, root / "models"))
        for name, text in result.tables.items():
            self._stream(slot.folder / name, "{}").add(text, slot.image)
        models = self._stream(root / "models" / "models_info.json", "{}")
        for obj_id, text in result.models:
            models.add(text, obj_id)
        if slot.split.startswith("test"):
            image = {"im_id": slot.image, "scene_id": slot.scene}
            self._stream(root / "test_targets_bop24.json", "[]").add(to_json(image))
            targets = self._stream(root / "test_targets_bop19.json", "[]")
            for obj_id, count in result.targets:
                targets.add(to_json(image | {"obj_id": obj_id, "inst_count": count}))

    def finish(self) -> None:
        self._close(())
        parts = sorted(self.out.iterdir())
        for part in parts:
            with contextlib.suppress(OSError):  # Only the toolkit's scoring looks there.
                (part / "models_eval").symlink_to("models", target_is_directory=True)
        if len(parts) == 1:
            for child in list(parts[0].iterdir()):
                child.rename(self.out / child.name)
            parts[0].rmdir()
        else:
            self.notes.append(
                f"there are over {self._limit:,} models, so there are {len(parts)} data sets, part_*"
            )

    def _stream(self, path: Path, brackets: str) -> JsonStream:
        if path not in self._open:
            self._open[path] = JsonStream(path, *brackets)
        return self._open[path]

    def _close(self, kept: tuple[Path, ...]) -> None:
        for path in [path for path in self._open if path.parent not in kept]:
            self._open.pop(path).close()


def _write_frame(
    item: Item, slot: _Slot, suffix: str, poses: list[tuple[int, Array]], new: dict[int, int]
) -> _Record:
    """`new` maps the id of each model to be written to the index of its first instance."""
    item = item.with_models()
    frame, camera = item.frame, item.frame.camera
    models = {
        n: to_json(write_model(slot.root / "models" / f"obj_{n:06d}.ply", frame.objects[index]))
        for n, index in new.items()
    }
    depth, instances = item.image("depth"), item.instances()
    own = {"name": item.name, "width": camera.width, "height": camera.height}
    pair = {} if camera.baseline is None else {"baseline": camera.baseline, "doffs": camera.doffs}
    left = _Eye(item, slot, "left", camera, frame.world_to_camera, own | pair)
    silhouettes = left_silhouettes(camera, frame.objects, depth, instances)
    tables = left.write(
        suffix, poses, list(frame.objects), silhouettes, item.sensed_depth() if depth is None else depth
    )
    shown = (np.count_nonzero(one.visible) >= max(_TARGET_VISIBILITY * one.area, 1) for one in silhouettes)
    targets = Counter(obj_id for (obj_id, _), is_shown in zip(poses, shown, strict=True) if is_shown)
    if pair and "right" in frame.files:
        pose = frame.world_to_camera
        pose = None if pose is None else rigid(pose[:3, :3], pose[:3, 3] - (camera.stereo_baseline, 0, 0))
        right = _Eye(item, slot, "right", camera.right_eye(), pose, own)
        moved = in_right_eye(camera, frame.objects)
        tables |= right.write(
            suffix,
            poses,
            moved,
            *right_silhouettes(camera, frame.objects, depth, None if item.has_scores else instances),
        )
    return _Record(tables, list(models.items()), list(targets.items()))


class _Eye(NamedTuple):
    item: Item
    slot: _Slot
    view: str
    camera: Camera
    world_to_camera: Array | None
    own: dict[str, Any]

    @property
    def sensor(self) -> str:
        return "_right" if self.view == "right" else ""

    def write(
        self,
        suffix: str,
        poses: list[tuple[int, Array]],
        objects: list[PosedObject],
        silhouettes: list[Silhouette],
        depth: Array | None,
    ) -> dict[str, str]:
        """Write the images, and return the entry of each of the scene's tables."""
        if self.view in self.item.frame.files:
            self._put("rgb", suffix, self.item.view(self.view, suffix))
        entry: dict[str, Any] = {
            "cam_K": self.camera.matrix.ravel(),
            "depth_scale": self._put_depth(depth) * MM,
        }
        if (pose := self.world_to_camera) is not None:
            entry |= {"cam_R_w2c": pose[:3, :3].ravel(), "cam_t_w2c": (pose[:3, 3] * MM).round(6)}
        truths = [
            {"cam_R_m2c": rotation.ravel(), "cam_t_m2c": (obj.translation * MM).round(6), "obj_id": obj_id}
            | ({} if obj.score is None else {"score": obj.score})
            for (obj_id, rotation), obj in zip(poses, objects, strict=True)
        ]
        infos = [self._put_masks(count, silhouette, depth) for count, silhouette in enumerate(silhouettes)]
        tables = {"camera": entry | {OWN: self.own}, "gt": truths, "gt_info": infos}
        return {f"scene_{kind}{self.sensor}.json": to_json(value) for kind, value in tables.items()}

    def _put(self, folder: str, ending: str, data: bytes) -> None:
        put(self.slot.folder / f"{folder}{self.sensor}/{self.slot.image:06d}{ending}", data)

    def _put_depth(self, depth: Array | None) -> float:
        frame, scale = self.item.frame, DEPTH_STEPS[0]
        if depth is not None:
            data = b""
            if self.view == "left" and "depth" in frame.files and frame.depth_scale:
                data, scale = self.item.stored("depth"), frame.depth_scale
            if photo_suffix(data) != ".png":
                data, scale = encode_near_depth(depth, smooth=True)
            self._put("depth", ".png", data)
        return scale

    def _put_masks(self, count: int, silhouette: Silhouette, depth: Array | None) -> dict[str, Any]:
        size = self.camera.width, self.camera.height
        inside, visible = np.count_nonzero(silhouette.full), np.count_nonzero(silhouette.visible)
        data = mask_png(silhouette.full, silhouette.window, *size)
        self._put("mask", f"_{count:06d}.png", data)
        self._put(
            "mask_visib",
            f"_{count:06d}.png",
            data if visible == inside else mask_png(silhouette.visible, silhouette.window, *size),
        )
        boxes = [[-1] * 4] * 2
        if silhouette.reach and (shown := pixel_box(silhouette.visible, silhouette.window)):
            boxes = [[x0, y0, x1 - x0, y1 - y0] for x0, y0, x1, y1 in (silhouette.reach, shown)]
        return {
            "bbox_obj": boxes[0],
            "bbox_visib": boxes[1],
            "px_count_all": silhouette.area,
            "px_count_valid": 0
            if depth is None
            else np.count_nonzero(depth[pixels_of(silhouette.window)][silhouette.full] > 0),
            "px_count_visib": visible,
            "visib_fract": round(visible / max(silhouette.area, 1), 9),
            OWN: {"px_count_inside": inside, "bbox": pixel_box(silhouette.full, silhouette.window)},
        }
