"""Writing Siléane files: a data set for each model and camera, or results if the frames are detections."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.poses.space import EXTRA_KEY, PoseSpace
from ...geometry.shapes import PosedObject
from ...geometry.visibility import measure_visibility, trace_instances
from ..folder import FRAMES_PER_FOLDER
from ..formats.encoding import DEPTH_STEPS
from ..images import encode_image
from .jobs.writing import Item, Writer, put, to_json
from .models.ply import model_mesh, write_ply
from .models.solids import OWN, describe_model, solid_key, with_fixed_axes
from .sileane_reading import CAMERA_PARAMS, POSEUTILS, WHITE, flat_name
from .source import FrameSource

_MAX_REMEMBERED_MODELS = 100_000  # Keeps memory flat: a forgotten model starts a new data set.


def sileane_writer(out: Path, files: ExitStack, frames: FrameSource) -> Writer:
    scored = (obj.score is not None for frame in frames.values() for obj in frame.objects)
    are_results = next(scored, False) and all(scored)
    return (_ResultsWriter if are_results else _TruthWriter)(out, files)


class _ResultsWriter(Writer):
    def plan(self, item: Item) -> Callable[[], None]:
        return partial(_write_results, item, self.out)


class _TruthWriter(Writer):
    def __init__(self, out: Path, files: ExitStack) -> None:
        super().__init__(out, files)
        self._numbers: dict[tuple[bytes, Camera], int] = {}
        self._count = self._empty = 0

    def plan(self, item: Item) -> Callable[[], None]:
        if len(self._numbers) > _MAX_REMEMBERED_MODELS:
            self._numbers.clear()
        groups: dict[Path, list[int]] = {}
        new = set()
        for index, obj in enumerate(map(with_fixed_axes, item.frame.objects)):
            number = self._numbers.setdefault((solid_key(obj), item.frame.camera), self._count)
            folder = self.out / f"{number // FRAMES_PER_FOLDER:03d}" / f"{number:06d}"
            groups.setdefault(folder, []).append(index)
            if number == self._count:
                self._count += 1
                new.add(folder)
        self._empty += not groups
        self.count_boxes(item)
        return partial(_write_scene, item, groups, new)

    def finish(self) -> None:
        if not self._count:
            raise UserError(
                "the frames have no objects, and a Siléane data set needs one; annotate them first"
            )
        self.notes.append(f"a Siléane data set has one model, so there are {self._count:,}")
        if self._empty:
            self.notes.append(f"frames with no objects, which belong to no data set: {self._empty:,}")


def _pose(obj: PosedObject, centroid: Array) -> dict[str, Any]:
    """The authors' code rotates a model about its origin, so that has to be the centroid."""
    return {"R": obj.rotation, "t": obj.translation + obj.rotation @ centroid}


def _write_results(item: Item, out: Path) -> None:
    results = []
    for obj in map(with_fixed_axes, item.with_models().frame.objects):
        centroid = PoseSpace.of(obj).centroid
        model = describe_model(obj) | {"translation": -centroid}
        results.append(_pose(obj, centroid) | {"score": obj.score, OWN: model})
    put(out / f"{flat_name(item.name)}.json", to_json(results))


def _write_scene(item: Item, groups: dict[Path, list[int]], new: set[Path]) -> None:
    if not groups:
        return
    item = item.with_models()
    name, camera, instances = flat_name(item.name), item.frame.camera, item.instances()
    if instances is None:
        instances = trace_instances(camera, item.frame.objects)[1]
    images = {"segmentation": encode_image(instances)}
    if "left" in item.frame.files:
        images["rgb"] = item.view("left", ".png")
    if (depth := item.sensed_depth()) is not None:
        images["depth"] = _depth_png(depth)
    if {"disparity", "instances"} <= item.frame.files.keys() and (depth := item.image("depth")) is not None:
        images["depth_gt"] = _depth_png(depth)
    first = next(iter(groups))
    for folder, indices in groups.items():
        objects = [with_fixed_axes(item.frame.objects[index]) for index in indices]
        space = PoseSpace.of(objects[0])
        if folder in new:
            _write_model(folder, objects[0], space, camera)
        truths = []
        for obj in objects:
            measured = measure_visibility(camera, obj, instances) if obj.occlusion is None else obj
            shown = (
                0.0
                if measured.occlusion is None
                else (1 - measured.occlusion) * (1 - (measured.truncation or 0))
            )
            truths.append(
                _pose(obj, space.centroid)
                | {"occlusion_rate": round(1 - shown, 6), "segmentation_id": obj.id}
            )
        put(folder / "gt" / f"{name}.json", to_json(truths))
        for kind, data in images.items():
            if folder == first:
                put(folder / kind / f"{name}.PNG", data)
            else:
                _link(first / kind / f"{name}.PNG", folder / kind / f"{name}.PNG")


def _link(file: Path, twin: Path) -> None:
    twin.parent.mkdir(exist_ok=True)
    twin.unlink(missing_ok=True)  # An interrupted run may have made it.
    try:
        os.link(file, twin)
    except OSError:
        shutil.copyfile(file, twin)


def _depth_png(depth: Array) -> bytes:
    steps = np.rint(depth / np.float32(DEPTH_STEPS[0]))
    return encode_image(np.where(steps < WHITE, steps, WHITE).astype(np.uint16), smooth=True)


def _write_model(folder: Path, obj: PosedObject, space: PoseSpace, camera: Camera) -> None:
    write_ply(folder / "mesh.ply", model_mesh(obj).placed(1, -space.centroid))
    utils: dict[str, Any] = {"type": "AffinePoseUtils", "Lambda": space.spread, "G": space.symmetries}
    if space.kind != "finite":  # The format has no spheres, but with no arm only the centre counts.
        utils = {
            "type": "RevolutionPoseUtils",
            "lambda": space.arm,
            "rotoreflection_symmetry": space.reversible,
        }
    utils |= {"Rref2i": np.eye(3), "tref2i": np.zeros((3, 1)), "distance_threshold": space.threshold}
    if EXTRA_KEY not in obj.extra:
        utils[OWN] = describe_model(obj) | {"translation": -space.centroid}
    put(folder / POSEUTILS, to_json(utils))
    lines = {
        "width": camera.width,
        "height": camera.height,
        "fu": camera.fx,
        "fv": camera.fy,
        "cu": camera.cx,
    }
    lines |= {"cv": camera.cy, "clip_start": 0, "clip_end": round(WHITE * DEPTH_STEPS[0], 9)}
    text = "".join(f"{key}\t{value}\n" for key, value in lines.items())
    put(folder / CAMERA_PARAMS, f"{text}location\t0\t0\t0\nrotation\t1\t0\t0\t0\n")
