"""Training examples of the paper's model: a representation, a heat map, and the numbers at its peaks."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ...dataset.frame import Frame
from ...dataset.sample import Sample
from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.errors import UserError
from ...geometry.shapes import PosedObject
from ...geometry.symmetry import canonical
from ..backbone import STRIDE
from ..model import Example
from .parameters import COUNT, encode, moved_bbox
from .view import VirtualView, virtual_view

TAUGHT_CELLS = 576
"""The cells of an example that learn a box: each peak and its eight neighbours, the peaks first."""

_AROUND = np.array(sorted(((x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)), key=lambda p: np.hypot(*p)))
_MIN_VISIBLE = 0.1
_NARROW_FRACTION = 0.25
_MIRROR = np.array([-1.0, 1.0, 1.0, 1.0])


def make_example(sample: Sample, rng: Generator, representation: str) -> Example:
    """Half of the examples are mirrored, and a quarter are cut to the view of a narrower camera."""
    frame, depth = sample.frame, sample.depth
    if sample.disparity is not None:
        depth = frame.camera.disparity_to_depth(sample.disparity)
    if depth is None:
        raise UserError("training needs frames with `disparity` or `depth`; generate them without `keep=`")
    view = virtual_view(depth, frame.camera)
    if rng.random() < 0.5:
        view, frame = view.mirrored(), mirrored_frame(frame)
    if rng.random() < _NARROW_FRACTION:
        view = view.narrowed(rng.uniform(0.4, 1.0))
    return network_input(view, representation) | targets(frame, view)


def network_input(view: VirtualView, representation: str) -> Example:
    principal = np.array([view.camera.cx, view.camera.cy], np.float32)
    return {"image": view.image(representation), "principal": principal}


def targets(frame: Frame, view: VirtualView) -> Example:
    """`heat` (rows, columns), and for `TAUGHT_CELLS` flat `cells` their `values` and a `weight` of 0 or 1."""
    heat = np.zeros((view.camera.height // STRIDE, view.camera.width // STRIDE), np.float32)
    cells, weight = np.zeros(TAUGHT_CELLS, np.int64), np.zeros(TAUGHT_CELLS, np.float32)
    values = np.zeros((TAUGHT_CELLS, COUNT), np.float32)
    if objects := taught_objects(frame, view):
        low, high = window_cells(view)
        centres = view.camera.project(np.array([obj.translation for obj in objects]))
        peaks = np.clip(np.round(centres / STRIDE), low, high).astype(np.int64)
        for obj, peak in zip(objects, peaks, strict=True):
            _draw_peak(heat, peak, np.array(obj.bbox))
        near = np.clip(peaks + _AROUND[:, None], low, high).reshape(-1, 2)
        flat = near[:, 1] * heat.shape[1] + near[:, 0]
        chosen = np.sort(np.unique(flat, return_index=True)[1])[:TAUGHT_CELLS]
        owners, count = chosen % len(objects), len(chosen)
        cells[:count], weight[:count] = flat[chosen], 1
        values[:count] = encode(objects, peaks, view.camera)[owners]
        values[:count, :2] -= near[chosen] - peaks[owners]
    return {"heat": heat, "cells": cells, "values": values, "weight": weight}


def window_cells(view: VirtualView) -> tuple[Array, Array]:
    """The first and the last cell (column, row) that hold part of the image."""
    return np.array(view.window[:2]) // STRIDE, (np.array(view.window[2:]) - 1) // STRIDE


def taught_objects(frame: Frame, view: VirtualView) -> list[PosedObject]:
    """Those of which a tenth shows, nearest first, in canonical poses and with the view's `bbox`."""
    objects = []
    first, last = np.tile(view.window[:2], 2) - 0.5, np.tile(view.window[2:], 2) - 0.5
    for obj in sorted(frame.objects, key=lambda obj: obj.translation[2]):
        if obj.translation[2] <= 0:
            continue
        full = moved_bbox(_bbox(obj, frame.camera), frame.camera, view.camera)
        inside = np.clip(full, first, last)
        visible = (1 - (obj.occlusion or 0)) * (1 - (obj.truncation or 0))
        if visible * _area(inside) > _MIN_VISIBLE * _area(full):
            # Only the box is learned, so what tells its ends apart is left out.
            symmetry = "box" if obj.symmetry == "none" else obj.symmetry
            plain = replace(obj, shape="cuboid", symmetry=symmetry, parts=(), triangles=None)
            objects.append(canonical(replace(plain, bbox=tuple(inside.tolist())), frame.world_to_camera))
    return objects


def mirrored_frame(frame: Frame) -> Frame:
    """The camera and the boxes of the image with left and right exchanged."""
    last, flip = frame.camera.width - 1, np.outer(_MIRROR, _MIRROR)
    objects = []
    for obj in frame.objects:
        x0, y0, x1, y1 = _bbox(obj, frame.camera).tolist()
        rotation, translation = obj.rotation * flip[:3, :3], obj.translation * _MIRROR[:3]
        bbox = last - x1, y0, last - x0, y1
        objects.append(replace(obj, rotation=rotation, translation=translation, bbox=bbox))
    world_to_camera = None if frame.world_to_camera is None else frame.world_to_camera * flip
    return Frame(replace(frame.camera, cx=last - frame.camera.cx), tuple(objects), world_to_camera)


def _bbox(obj: PosedObject, camera: Camera) -> Array:
    if obj.bbox is not None:
        return np.array(obj.bbox, float)
    pixels = camera.project(np.maximum(obj.corners(), (-np.inf, -np.inf, 1e-3)))
    return np.concatenate([pixels.min(0), pixels.max(0)])


def _area(bbox: Array) -> float:
    return float(max(bbox[2] - bbox[0], 0) * max(bbox[3] - bbox[1], 0))


def _draw_peak(heat: Array, peak: Array, bbox: Array) -> None:
    """A Gaussian whose three sigmas reach about a quarter of the box's side, as CenterNet's do."""
    sigma = (0.54 * _area(bbox) ** 0.5 / STRIDE + 1) / 6
    across, down = (
        np.exp(-0.5 * ((np.arange(count) - at) / sigma) ** 2)
        for count, at in zip(heat.shape[::-1], peak, strict=True)
    )
    np.maximum(heat, np.outer(down * (down > 1e-4), across * (across > 1e-4)), out=heat)
