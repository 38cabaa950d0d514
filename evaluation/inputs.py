"""Truth and predictions as frames by name, from files or from memory, and checks of their order and units."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..dataset.exchange.opening import open_frames
from ..dataset.exchange.source import FrameFiles, FrameSource
from ..dataset.folder import nested_folder
from ..dataset.frame import KINDS, Frame, read_frame
from ..dataset.models import model_file, read_model
from ..dataset.sample import Sample
from ..dataset.storage import load_image
from ..geometry.arrays import Array
from ..geometry.camera import Camera
from ..geometry.errors import UserError
from ..geometry.poses.space import EXTRA_KEY
from .boxes.columns import ObjectColumns
from .pose_pairs import with_pose_space

Frames = Path | str | Frame | Sample | Mapping[str, Frame | Sample] | Iterable[Frame | Sample]

MAX_SIDE = 25.0
MAX_DISTANCE = 250.0
"""Metres. A frame whose median object is larger or farther is taken to be in another unit."""

_CAMERA_SLACK = 0.01  # Of the focal length, and of half the image.
_FIELDS = (("translation", slice(9, 12), MAX_DISTANCE), ("size", slice(12, 15), MAX_SIDE))


class _FramesOf(Mapping[str, Frame]):
    """Frames or samples in memory. The `files` of a sample's frame name the arrays that it has."""

    def __init__(self, entries: Mapping[str, Frame | Sample]) -> None:
        self.entries = entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __getitem__(self, name: str) -> Frame:
        entry = self.entries[name]
        if not isinstance(entry, Sample):
            return entry
        return replace(entry.frame, files={kind: "" for kind in KINDS if getattr(entry, kind) is not None})


class Side:
    """The truth, or one method's predictions. `frames` is lazy if it comes from files."""

    def __init__(
        self, frames: Frames, role: str, truth: Side | None = None, sensor: str | None = None
    ) -> None:
        self.frames: Mapping[str, Frame]
        self._positional = False
        self._single = isinstance(frames, Frame | Sample)
        self.label = role
        self._absent_model: Path | None = None
        if isinstance(frames, str | os.PathLike):
            self.frames = open_frames(frames, truth.frames if truth else None, sensor=sensor)
            self.label, self._single = str(frames), Path(frames).is_file() and len(self.frames) == 1
        elif isinstance(frames, Mapping):
            self.frames = frames if isinstance(frames, FrameSource) else _FramesOf(frames)
        else:
            listed = [frames] if isinstance(frames, Frame | Sample) else frames
            self.frames = _FramesOf({f"{at:06d}": frame for at, frame in enumerate(listed)})
            self._positional = True
        self._own_names: dict[str, str] = {}
        if truth is not None:
            self._pair_with(truth)

    def _pair_with(self, truth: Side) -> None:
        if self._positional and len(self.frames) != len(truth.frames):
            raise UserError(
                f"there are {len(truth.frames)} true frames and {len(self.frames)} predicted ones; "
                "give one for each, or two mappings from names to frames"
            )
        if self._positional or (self._single and truth._single):
            self._own_names = dict(zip(truth.frames, self.frames, strict=True))
        else:
            self._own_names = {name: name for name in truth.frames if name in self.frames}
            _refuse_damaged(self.frames, truth.frames)
            _refuse_damaged(truth.frames, self.frames)
        if self.frames and not self._own_names:
            raise UserError(
                f"{truth.label} and {self.label} have no frame names in common, such as "
                f"{next(iter(truth.frames))!r} and {next(iter(self.frames))!r}; "
                "give each prediction the relative path of its true frame"
            )

    def leave_out(self, other: Frames) -> None:
        """Drop the frames of `other` if it is a folder within this one, such as `set/predicted`."""
        if type(self.frames) is FrameFiles and isinstance(other, str | os.PathLike):
            inner = nested_folder(self.frames.root, other)
            if inner is not None:
                start = f"{inner.as_posix()}/"
                kept = [self.frames.path(name) for name in self.frames if not name.startswith(start)]
                self.frames = FrameFiles(self.frames.root, kept)

    def has(self, name: str) -> bool:
        """Whether there is a frame for the true frame of this name."""
        return name in self._own_names or (not self._own_names and name in self.frames)

    def frame(self, name: str) -> Frame:
        frame = self.frames[self._own_names.get(name, name)]
        if not isinstance(frame, Frame):
            raise UserError(f"{self.where(name)} is a {type(frame).__name__}; give a `Frame` or a `Sample`")
        return frame

    def with_pose_spaces(self, name: str) -> Frame:
        """The frame, with the surface of each stored model for Brégier's distance."""
        frame = self.frame(name)
        objects = list(frame.objects)
        for index, obj in enumerate(objects):
            if obj.shape != "mesh" or EXTRA_KEY in obj.extra:
                continue
            path = self.path(name)
            file = path and model_file(obj, path)
            if model := obj.model or (file and file.is_file() and read_model(file)):
                objects[index] = with_pose_space(obj, model)
            elif file:
                self._absent_model = file
        return replace(frame, objects=tuple(objects))

    def path(self, name: str) -> Path | None:
        """The frame's file, beside which its images lie; None for a frame in memory."""
        own = self._own_names.get(name, name)
        return self.frames.path(own) if isinstance(self.frames, FrameSource) else None

    def file(self, name: str, frame: Frame, kind: str) -> Path | None:
        """One of the frame's `files`, if it is there: frame files are often copied without their images."""
        path = self.path(name) if kind in frame.files else None
        return file if path and (file := path.parent / frame.files[kind]).is_file() else None

    def holds(self, name: str, frame: Frame, kind: str) -> bool:
        """Whether `image` can give it."""
        return self._array(name, kind) is not None or self.file(name, frame, kind) is not None

    def image(self, name: str, frame: Frame, kind: str) -> Array:
        if path := self.path(name):
            return load_image(path, frame, kind)
        array, shape = self._array(name, kind), (frame.camera.height, frame.camera.width)
        if array is None or array.shape != shape:
            raise UserError(
                f"{self.where(name)} has no `{kind}` of the shape {shape}; give a `Sample` with one"
            )
        return array

    def _array(self, name: str, kind: str) -> Array | None:
        if isinstance(self.frames, _FramesOf):
            return getattr(self.frames.entries[self._own_names.get(name, name)], kind, None)
        return None

    def where(self, name: str) -> str:
        """The frame, for messages."""
        path = self.path(name)
        if path is None:
            return f"frame {name} of {self.label}"
        return (
            str(path) if path.stem == Path(self._own_names.get(name, name)).name else f"{path}, frame {name}"
        )

    @property
    def notes(self) -> list[str]:
        notes = self.frames.notes if isinstance(self.frames, FrameSource) else []
        if self._absent_model:
            return [*notes, f"The model {self._absent_model} is absent, so pose distances use its box."]
        return notes


def _refuse_damaged(frames: Mapping[str, Frame], names: Iterable[str]) -> None:
    """A folder's listing skips JSON files that are not frames, but one named as a frame is damaged."""
    if isinstance(frames, FrameFiles):
        for file in (frames.root / f"{name}.json" for name in names if name not in frames):
            if file.is_file():
                read_frame(file)


def same_view(truth: Camera, other: Camera) -> bool:
    """Whether two cameras give the same image, apart from resizing or cropping it."""
    if truth == other:
        return True
    true_edges, edges = (
        camera.rays(np.array([[0, 0], [camera.width, camera.height]]) - 0.5)[:, :2]
        for camera in (truth, other)
    )
    inset = (edges - true_edges) * [[1], [-1]]
    slack = _CAMERA_SLACK * np.ptp(true_edges, axis=0) / 2
    same_focal = max(abs(other.fx / truth.fx - 1), abs(other.fy / truth.fy - 1)) <= _CAMERA_SLACK
    cropped = same_focal and ((inset >= -slack).all() or (inset <= slack).all())
    return bool(cropped or (np.abs(inset) <= slack).all())


def refuse_other_camera(truth: Side, predicted: Side, name: str, true: Camera, camera: Camera) -> None:
    other_baseline = (
        true.baseline and camera.baseline and abs(camera.baseline / true.baseline - 1) > _CAMERA_SLACK
    )
    if other_baseline or not same_view(true, camera):
        cameras = (
            f"{c.width} x {c.height} with fx {c.fx:.1f}, fy {c.fy:.1f}, cx {c.cx:.1f}, cy {c.cy:.1f}"
            + (f", baseline {c.baseline:.4g} m" if other_baseline else "")
            for c in (camera, true)
        )
        raise UserError(
            f"{predicted.where(name)} has another camera ({next(cameras)}) than {truth.where(name)} "
            f"({next(cameras)}); predict with the true one or, if both sides' boxes are in one frame all the "
            "same, give `any_camera=True`"
        )


def refuse_swapped(truth: Side, predicted: Side, frames: Mapping[str, Frame]) -> None:
    """Scores on all the objects of these true `frames`, and on none of their predictions, show a swap."""
    if any("annotation" in frame.extra for frame in frames.values()):  # A corrected draft keeps its scores.
        return
    if {obj.score is None for frame in frames.values() for obj in frame.objects} == {False}:
        found = (predicted.frame(name) for name in frames if predicted.has(name))
        if {obj.score is None for frame in found for obj in frame.objects} == {True}:
            raise UserError(
                f"{truth.label} and {predicted.label} look swapped, as only the former's objects have a "
                "`score`; give the truth first"
            )


class UnitCheck:
    """Finds lengths that are not metres. One wild prediction among plausible ones is just a bad one."""

    def __init__(self, truth: Side, predicted: Side) -> None:
        self._truth, self._predicted = truth, predicted
        self._ratios: dict[str, list[tuple[float, str]]] = {field: [] for field, _, _ in _FIELDS}

    def add(self, names: list[str], truth: ObjectColumns, predicted: ObjectColumns) -> None:
        """Check some frames, each on its own."""
        huge = np.ones(len(predicted.frame), dtype=bool)
        for field, columns, limit in _FIELDS:
            lengths = [np.abs(objects.boxes[:, columns]).max(axis=1) for objects in (truth, predicted)]
            true, found = (
                _medians(lengths[0], truth.frame, len(names)),
                _medians(lengths[1], predicted.frame, len(names)),
            )
            for side, values, bound in (
                (self._truth, true, limit),
                (self._predicted, found, np.fmin(limit, 200 * true)),
            ):
                for at in np.flatnonzero(values > np.maximum(bound, limit / 100))[:1]:
                    raise UserError(
                        f"{side.where(names[at])}: `{field}` is about {values[at]:.4g}, which looks like "
                        "millimetres; give metres"
                    )
            huge &= lengths[1] > 100 * true[predicted.frame]
            self._ratios[field] += [
                (found[at] / true[at], names[at]) for at in np.flatnonzero(found * true > 0)
            ]
        for at in np.flatnonzero(huge)[:1]:
            raise UserError(
                f"{self._predicted.where(names[predicted.frame[at]])}: `translation` and `size` of entry "
                f"{predicted.index[at] + 1} of `objects` look like millimetres; give metres"
            )

    def finish(self) -> None:
        """Check the sets against each other, which also finds centimetres."""
        for field, ratios in self._ratios.items():
            ratio, name = sorted(ratios)[len(ratios) // 2] if ratios else (1.0, "")
            if not 1 / 25 < ratio < 25:
                raise UserError(
                    f"{self._predicted.where(name)}: `{field}` is {ratio:.2g} times that in "
                    f"{self._truth.where(name)}, and so in most frames; give both in metres"
                )


def _medians(values: Array, frame: Array, frames: int) -> Array:
    """The lower median for each frame; NaN for one without values."""
    counts = np.bincount(frame, minlength=frames)
    ordered = np.append(values[np.lexsort((values, frame))], np.nan)
    return ordered[np.where(counts > 0, np.cumsum(counts) - 1 - counts // 2, -1)]
