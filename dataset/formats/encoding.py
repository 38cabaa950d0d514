"""A sample as the bytes of its files, within a limit on their size. Uses OpenCV, so not inside Blender."""

from __future__ import annotations

import zlib
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from ...geometry.arrays import Array
from ..frame import KINDS, NEGATIVE, Frame, frame_to_json
from ..images import encode_image, encode_scaled
from ..sample import Sample

SAMPLE_KINDS = (*KINDS, "confidence")
VIEWS = ("left", "right")
CHECKSUMS = "crc32"
"""The key under which a generated frame holds the CRC-32 of each of its `files`."""

# Each image is stored in the first of these ways that fits.
JPEG_QUALITIES = (95, 92, 88, 84, 80, 70, 60, 50, 35, 20)
DEPTH_STEPS = (0.00025, 0.0005, 0.001)
DISPARITY_STEPS = (1 / 16, 1 / 8, 1 / 4, 1 / 2, 1)
CONFIDENCE_STEPS = (17, 51, 85, 255)

_FARTHEST = 65.0  # Metres: what steps of a millimetre reach.

# Bytes at 896 x 512; larger frames get more in proportion. The disparity gets what the others leave.
_REFERENCE_PIXELS = 896 * 512
_FRAME_BYTES = 680_000  # Under 700 kB also when each file is rounded up to a disk block.
_VIEW_BYTES = 140_000
_DEPTH_BYTES = 160_000
_CONFIDENCE_BYTES = 50_000


def image_ending(kind: str, *, png: bool) -> str:
    """What follows the frame's name in the name of an image, such as "_left.jpg"."""
    return f"_{kind}.jpg" if kind in VIEWS and not png else f"_{kind}.png"


def encode_near_depth(depth: Array, *, smooth: bool = False) -> tuple[bytes, float]:
    """Sensed depth as a PNG and its scale, without the far pixels, one of which would coarsen all steps."""
    return encode_scaled(
        np.where(depth < _FARTHEST, depth, np.float32(np.nan)), DEPTH_STEPS[0], smooth=smooth
    )


def rounded_as_stored(values: Array | None, scale: float | None) -> Array | None:
    """A disparity or depth map as a reader will get it from a file with that scale."""
    if values is None or scale is None:
        return values
    size = np.maximum(np.rint(np.abs(values) / scale), 1) * np.float32(scale)
    return np.where(values < 0, -size, size)


class SampleEncoder:
    """Turns one sample into the bytes of its files, which are named after the frame file `name`."""

    def __init__(self, name: str, *, png: bool = False) -> None:
        self._name, self._png = name, png
        self._images: dict[str, bytes] = {}

    def add_sample(
        self, sample: Sample, kinds: Collection[str], jpegs: Mapping[str, bytes] | None = None
    ) -> Frame:
        """Encode the sample's images of `kinds`, each the same whichever others are among them.

        `jpegs` are its views from `encode_jpegs`, if the caller has them. Returns its frame with the scales.
        """
        present = {kind: image for kind in SAMPLE_KINDS if (image := getattr(sample, kind)) is not None}
        kept = [kind for kind in present if kind in kinds]
        needed = present if "disparity" in kept else kept
        files: dict[str, bytes] = {}
        scales: dict[str, float] = {}
        views = {kind: present[kind] for kind in VIEWS if kind in present}
        if self._png:
            files |= {kind: encode_image(view) for kind, view in views.items() if kind in kept}
        elif any(kind in needed for kind in views):
            files |= jpegs or encode_jpegs(views)
        if "depth" in needed:
            files["depth"], scales["depth"] = _encode_depth(present["depth"])
        if "instances" in needed:
            files["instances"] = encode_image(present["instances"].astype(np.uint16, copy=False))
        if "confidence" in needed:
            files["confidence"] = _encode_confidence(present["confidence"])
        if "disparity" in needed:
            disparity = present["disparity"]
            used = sum(len(data) for kind, data in files.items() if not (self._png and kind in VIEWS))
            room = _allowance(disparity, _FRAME_BYTES) - used - len(frame_to_json(sample.frame))
            maps, scales["disparity"] = _encode_disparity(disparity, room)
            files |= maps
            kept += maps.keys() - {"disparity"}
        self._images |= {kind: files[kind] for kind in kept}
        scales = {kind: scale for kind, scale in scales.items() if kind in kept}
        return replace(sample.frame, depth_scale=scales.get("depth"), disparity_scale=scales.get("disparity"))

    def add_image(self, kind: str, image: Array) -> None:
        """Store one more image, as it is, in a PNG."""
        self._images[kind] = encode_image(image)

    def finish(self, frame: Frame, *, checksums: bool = False) -> dict[str, bytes]:
        """The contents of each file by name, the frame file last."""
        names = {kind: Path(self._name).stem + image_ending(kind, png=self._png) for kind in self._images}
        extra = {key: value for key, value in frame.extra.items() if key != CHECKSUMS}
        if checksums:
            extra[CHECKSUMS] = {kind: zlib.crc32(data) for kind, data in self._images.items()}
        text = frame_to_json(replace(frame, files=names, extra=extra))
        return {names[kind]: data for kind, data in self._images.items()} | {self._name: text.encode()}


def _allowance(image: Array, reference_bytes: int) -> float:
    return reference_bytes * max(image.shape[0] * image.shape[1] / _REFERENCE_PIXELS, 1)


def encode_jpegs(views: dict[str, Array]) -> dict[str, bytes]:
    """All at one quality, so that the eyes stay alike."""
    room = sum(_allowance(view, _VIEW_BYTES) for view in views.values())
    for quality in JPEG_QUALITIES:
        files = {kind: encode_image(view, ".jpg", quality) for kind, view in views.items()}
        if sum(map(len, files.values())) <= room:
            break
    return files


def _encode_depth(depth: Array) -> tuple[bytes, float]:
    for step in DEPTH_STEPS:
        data, scale = encode_scaled(np.where(depth > 0, depth, np.float32(np.nan)), step, smooth=True)
        if len(data) <= _allowance(depth, _DEPTH_BYTES):
            break
    return data, scale


def _encode_confidence(confidence: Array) -> bytes:
    for step in CONFIDENCE_STEPS:
        data = encode_image(cv2.convertScaleAbs(confidence, alpha=255 / step) * np.uint8(step))
        if len(data) <= _allowance(confidence, _CONFIDENCE_BYTES):
            break
    return data


def _encode_disparity(disparity: Array, room: float) -> tuple[dict[str, bytes], float]:
    negative = disparity < 0
    below = np.where(negative, -disparity, np.float32(np.nan)) if negative.any() else None
    for scale in DISPARITY_STEPS:
        files = {}
        if below is not None:
            _, scale = encode_scaled(np.abs(disparity), scale)
            files[NEGATIVE], _ = encode_scaled(below, scale)
        files["disparity"], scale = encode_scaled(disparity, scale)
        if sum(map(len, files.values())) <= room:
            break
    return files, scale
