"""Boxes from arrays: one object, one call."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..dataset.frame import MAX_ID, Frame
from ..dataset.sample import Sample
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.checks import finite_array
from ..geometry.errors import UserError
from ..geometry.shapes import PosedObject
from ..geometry.transforms import invert, transform_points
from ..stereo.matcher import Matcher, load_matcher
from ..stereo.matching import check_pixels, match_pair
from ..stereo.pair_check import Pair
from ..stereo.recordings.observation import Observation
from ..stereo.recordings.options import ReadOptions
from ..stereo.recordings.preparation import Preparer, observe_pair
from ..stereo.rectification import Rig
from ..stereo.rig import CameraSource
from .detections import Detections
from .hints import NO_HINTS, Hints, Pose, Prompt, pixel_mask, rectangle_mask

_CLICK = 2  # Pixels round a click that count, since depth has small holes.
_MAX_CAMERAS = 16  # How many cameras' rigs are remembered.


class Detector:
    """Puts oriented boxes round the objects in a stereo pair, a disparity map or a depth image.

    Make one and call it for every image.

    Args:
        weights: A file from training. By default the shipped model.
        device: "cpu" or "cuda". By default CUDA if there is one.
        threshold: The lowest score to keep, from 0 to 1. By default the model's own.
        matcher: For pairs, "aanet" or "sgbm".
        matcher_weights: For pairs, as the `weights` of `load_matcher`.
        nearest: For pairs, the nearest depth to match, in metres.
    """

    def __init__(
        self,
        weights: Path | str | None = None,
        *,
        device: str | None = None,
        threshold: float | None = None,
        matcher: str = "aanet",
        matcher_weights: Path | str | None = None,
        nearest: float | None = None,
    ) -> None:
        check_threshold(threshold)
        from .checkpoints import load_model  # Not at the top, so that files are read while torch loads.

        self.model = load_model(None if weights is None else Path(weights), device)
        self.threshold, self.nearest = threshold, nearest
        self._matcher_options = matcher, matcher_weights, device
        self._preparers: dict[object, Preparer] = {}
        if matcher != "aanet" or matcher_weights is not None:  # A wrong choice is refused now, not ignored.
            self.matcher = load_matcher(*self._matcher_options)

    @cached_property
    def matcher(self) -> Matcher:
        return load_matcher(*self._matcher_options)

    def __call__(
        self,
        left: Array | None = None,
        right: Array | None = None,
        camera: CameraSource | None = None,
        *,
        depth: Array | None = None,
        disparity: Array | None = None,
        scale: float | None = None,
        rectified: bool | None = None,
        check: bool = True,
    ) -> Frame:
        """The boxes alone: the `frame` of what `segment` gives for the same arguments."""
        return self.segment(
            left,
            right,
            camera,
            depth=depth,
            disparity=disparity,
            scale=scale,
            rectified=rectified,
            check=check,
        ).frame

    def segment(
        self,
        left: Array | None = None,
        right: Array | None = None,
        camera: CameraSource | None = None,
        *,
        depth: Array | None = None,
        disparity: Array | None = None,
        scale: float | None = None,
        rectified: bool | None = None,
        check: bool = True,
        pose: Pose | None = None,
        workspace: ArrayLike | None = None,
        ignore: Array | None = None,
    ) -> Detections:
        """Detect in one of: a pair, `left` alone with both views side by side, `depth` or `disparity`.

        Args:
            left: The left view, RGB (height, width, 3) or grey (height, width), raw or rectified.
            right: The right view.
            camera: A `Camera`, a `Rig`, calibration files, which are read once, or K (3 x 3) for depth.
            depth: z in metres, (height, width). Zero and NaN mean no value.
            disparity: Pixels, (height, width).
            scale: The metres or pixels in one unit of a map. Integer maps need it.
            rectified: Whether the images are rectified. By default a pair's rows tell.
            check: Refuse a pair that is swapped or does not line up.
            pose: The rectified left camera in the robot's base frame, whose z is up: a matrix (4, 4) from
                the camera to the base, or a position (3,) and a quaternion (x, y, z, w).
            workspace: The lowest and highest corner (2, 3) of where a box's centre may lie, in metres: in the
                base frame with a `pose`, and otherwise in the camera's.
            ignore: Pixels (height, width) to leave out, such as the robot's own.

        Returns:
            The boxes, best first, with their masks and points, the depth and the support.
        """
        if sum(given is not None for given in (left, depth, disparity)) != 1 or (
            left is None and right is not None
        ):
            raise UserError("give exactly one of a pair (`left`, `right`), `depth=` and `disparity=`")
        if any(isinstance(given, str | os.PathLike) for given in (left, right, depth, disparity)):
            raise UserError("a Detector takes arrays; for files, call `detect_files`")
        if isinstance(left, Sample):
            raise UserError(
                "a Detector takes arrays; give the sample's views or depth, and its frame's camera"
            )
        preparer, hints = self._preparer(camera, rectified, check), Hints.of(pose, workspace, ignore)
        if depth is not None:
            return self.detect(preparer.depth(depth, scale), hints)
        if disparity is not None:
            return self.detect(preparer.disparity(disparity, scale), hints)
        if scale is not None:
            raise UserError("`scale=` is for `depth=` or `disparity=`; leave it out for a pair")
        pair = preparer.pair([view for view in (left, right) if view is not None])
        return self.detect(observe_pair(pair), hints)

    def locate(
        self,
        scene: Sample,
        *,
        mask: ArrayLike | None = None,
        box: ArrayLike | None = None,
        pixel: ArrayLike | None = None,
    ) -> Detections:
        """The one object that a mask, a 2D box or a pixel points at, whether or not it was detected.

        Args:
            scene: What `segment` gave, or any sample with `depth`. Prompts are in the pixels of that depth.
            mask: The object's pixels (height, width), as from a segmenter.
            box: x0, y0, x1, y1 round the object.
            pixel: x, y on the object.

        Returns:
            Detections with just that object.
        """
        if scene.depth is None:
            raise UserError("the scene has no `depth`; give what `segment` returns")
        frame, prompt = scene.frame, _prompt(scene.frame.camera, mask, box, pixel)
        if not np.isfinite(scene.depth[prompt.region]).any():
            raise UserError(f"`{prompt.kind}=` has no pixel with depth in the image; point at one that has")
        found = self.model.locate(scene.depth, frame.camera, prompt, _up(frame))
        frame = replace(frame, objects=found.frame.objects, support=found.frame.support)
        return Detections(frame, scene.left, depth=scene.depth, instances=found.instances)

    def prepare(
        self,
        left: Array,
        right: Array | None,
        camera: CameraSource,
        *,
        rectified: bool | None = None,
        check: bool = True,
    ) -> Pair:
        """The rectified, checked pair, for `detect_pair`. Its `left` is the image that the boxes fit."""
        return self._preparer(camera, rectified, check).pair([left] if right is None else [left, right])

    def detect_pair(self, pair: Pair) -> Frame:
        """The boxes in a pair from `prepare`."""
        return self.detect(observe_pair(pair)).frame

    def detect(self, observation: Observation, hints: Hints = NO_HINTS) -> Detections:
        """The objects in what a `Reader` or a `Preparer` gives. Calls and commands all come through here."""
        frame, left, depth, confidence = observation.frame, observation.left, observation.depth, None
        if hints.world_to_camera is not None:
            frame = replace(frame, world_to_camera=hints.world_to_camera)
        if observation.pair is not None:
            matched = match_pair(observation.pair, self.matcher, nearest=self.nearest)
            left, depth, confidence = observation.pair.left, matched.depth, matched.confidence
        if depth is None:
            raise UserError("a single photo has no depth; give a stereo pair or a depth image")
        found = self.model.detect(depth, frame.camera, self.threshold, _up(frame) if hints.use_pose else None)
        wanted = [obj for obj in _matched(found.frame.objects, confidence) if _is_inside(obj, hints, frame)]
        if hints.ignore is not None:
            wanted = _not_ignored(wanted, found, pixel_mask(hints.ignore, frame.camera, "ignore"))
        objects, instances = _renumbered(wanted, found.instances)
        frame = replace(frame, objects=objects, support=found.frame.support)
        return Detections(frame, left, depth=depth, instances=instances, confidence=confidence)

    def _preparer(self, camera: CameraSource | None, rectified: bool | None, check: bool) -> Preparer:
        hashable = camera if isinstance(camera, Camera | Rig) else repr(np.asarray(camera, object).tolist())
        if (key := (hashable, rectified, check)) not in self._preparers:
            if len(self._preparers) == _MAX_CAMERAS:
                self._preparers.clear()
            self._preparers[key] = Preparer(
                ReadOptions(camera, rectified=rectified, check=check), check_pixels
            )
        return self._preparers[key]


def check_threshold(threshold: float | None) -> None:
    if threshold is not None and not 0 <= threshold <= 1:
        raise UserError(f"the threshold is {threshold:g}; give a score from 0 to 1")


def _up(frame: Frame) -> Array | None:
    return None if frame.world_to_camera is None else frame.world_to_camera[:3, 2]


def _prompt(camera: Camera, mask: ArrayLike | None, box: ArrayLike | None, pixel: ArrayLike | None) -> Prompt:
    if sum(given is not None for given in (mask, box, pixel)) != 1:
        raise UserError("give exactly one of `mask=`, `box=` and `pixel=`")
    if mask is not None:
        return Prompt("mask", pixel_mask(mask, camera, "mask"))
    if box is not None:
        return Prompt("box", rectangle_mask(finite_array(box, "box", 4), camera))
    near = np.array([[-_CLICK], [_CLICK]])
    return Prompt("pixel", rectangle_mask(finite_array(pixel, "pixel", 2) + near, camera))


def _matched(objects: Sequence[PosedObject], confidence: Array | None) -> Sequence[PosedObject]:
    if confidence is None or not objects:
        return objects
    import torch

    from .image_boxes import are_matched

    boxes = torch.tensor([obj.bbox or (0, 0, -1, -1) for obj in objects])  # An empty box passes.
    return list(compress(objects, are_matched(boxes, torch.from_numpy(confidence)).tolist()))


def _is_inside(obj: PosedObject, hints: Hints, frame: Frame) -> bool:
    if hints.workspace is None:
        return True
    pose = frame.world_to_camera
    centre = obj.translation if pose is None else transform_points(invert(pose), obj.translation)
    return bool(((hints.workspace[0] <= centre) & (centre <= hints.workspace[1])).all())


def _not_ignored(objects: list[PosedObject], found: Sample, ignored: Array) -> list[PosedObject]:
    """The objects that lie mostly outside the ignored pixels, which are cleared in `found`.

    The networks see those pixels. A hole in their place would look like a dark object.
    """
    if found.instances is None:
        raise UserError("`ignore=` needs masks, which the paper's model does not give; use the default one")
    count = len(found.frame.objects) + 1
    inside, outside = (np.bincount(found.instances[part], minlength=count) for part in (ignored, ~ignored))
    found.instances[ignored] = 0
    return [obj for obj in objects if outside[obj.id] > inside[obj.id]]


def _renumbered(
    objects: list[PosedObject], instances: Array | None
) -> tuple[tuple[PosedObject, ...], Array | None]:
    """The objects with ids from 1, and the instance map of just those."""
    if instances is not None and [obj.id for obj in objects] != list(range(1, int(instances.max()) + 1)):
        ids = np.zeros(MAX_ID + 1, np.uint16)
        ids[[obj.id for obj in objects]] = np.arange(1, len(objects) + 1)
        instances = ids[instances]
    return tuple(replace(obj, id=id) for id, obj in enumerate(objects, 1)), instances
