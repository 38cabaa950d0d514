"""The bounding volume hierarchy of each mesh part, built once, in one array that the kernels read.

A part's *block* holds a header, the nodes, the leaves and the mip maps of its image. Coordinates are in the
model's unit frame, where it fills the cube [-1, 1]^3.

- The tree is complete, so that node i has the children 8 i + 1 to 8 i + 8; the leaves follow the nodes.
- A node is six rows of eight numbers: the lowest and the highest x, y and z of its children.
- A leaf is rows of eight triangles: x, y and z of each corner, each corner's normal, and then each corner's
  u and v, or its colour, or nothing. Normals, colours and texels are three bytes in one float.
  The normals of a flat triangle are -1.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np

from ....geometry.arrays import Array
from ....geometry.mesh_model import MeshModel, MeshPart
from ..atlas import mip_maps
from .lanes import LANES

BLOCK_STEP = 1024
"""Blocks start at multiples of this, so that a float32 can number them."""
NODES, LEAVES, LEAF_ROWS, IMAGE_SIDE, HEADER = 0, 1, 2, 3, 16
NODE_SIZE = 6 * LANES
NORMAL_ROW, COLOUR_ROW = 9, 12

_MARGIN = np.float32(1e-5)  # of boxes, against rounding
NO_MESHES = np.zeros(0, np.float32)


class _Pool:
    """Holds the blocks of all parts that are still alive. What a kernel may be reading is never changed."""

    def __init__(self) -> None:
        self._numbers, self._used, self._lock = NO_MESHES, 0, threading.Lock()
        self._blocks: WeakKeyDictionary[MeshPart, slice] = WeakKeyDictionary()

    def load(self, models: Sequence[MeshModel]) -> tuple[Array, list[int]]:
        """The array, and the number of the block of each part of each model."""
        with self._lock:
            for part, half in [(part, model.size / 2) for model in models for part in model.parts]:
                if part not in self._blocks:
                    block = _build_block(part, half)
                    if self._used + len(block) > len(self._numbers):
                        self._repack(len(block))
                    self._append(part, block)
            return self._numbers, [self._blocks[p].start // BLOCK_STEP for m in models for p in m.parts]

    def _append(self, part: MeshPart, block: Array) -> None:
        self._blocks[part] = slice(self._used, self._used + len(block))
        self._numbers[self._blocks[part]] = block
        self._used += math.ceil(len(block) / BLOCK_STEP) * BLOCK_STEP

    def _repack(self, room: int) -> None:
        alive = [(part, self._numbers[where]) for part, where in self._blocks.items()]
        numbers = np.empty(3 * (room + sum(len(block) + BLOCK_STEP for _, block in alive)), np.float32)
        self._numbers, self._used = numbers[-numbers.ctypes.data % 64 // 4 :], 0  # aligned to cache lines
        for part, block in alive:
            self._append(part, block)


load_models = _Pool().load


def _build_block(part: MeshPart, half: Array) -> Array:
    _, smooth, is_smooth = part.normals()
    vertices = (part.vertices / half).astype(np.float32)
    order = _spatial_order(part.vertices.T.take(part.faces.T, axis=1).sum(axis=1))
    faces = part.faces[order].T
    normals = _packed((smooth + 1) * 127.5)[faces]
    rows = [vertices[faces].transpose(0, 2, 1).reshape(9, -1), np.where(is_smooth[order], normals, -1)]
    texels, side = NO_MESHES, 0
    if part.image is not None and part.uv is not None:
        side = 1 << max(round(math.log2(max(part.image.shape[:2]))), 1)
        rows.append(part.uv[order].reshape(-1, 6).T)
        texels = (mip_maps(part.image, side) & 0xFFFFFF).astype(np.float32)
    elif part.colours is not None:
        rows.append(_packed(part.colours[order]).T)
    table = np.concatenate(rows, dtype=np.float32)
    nodes = _nodes(table[:9].reshape(3, 3, -1))
    header = np.zeros(HEADER, np.float32)
    header[:4] = len(nodes), len(order) // LANES, len(table), side
    leaves = table.reshape(len(table), -1, LANES).transpose(1, 0, 2)
    return np.concatenate([header, nodes.ravel(), leaves.ravel(), texels])


def _packed(values: Array) -> Array:
    """Three numbers (..., 3) from 0 to 255 as one."""
    return np.rint(values).astype(np.float32) @ np.array([1, 1 << 8, 1 << 16], np.float32)


def _spatial_order(centres: Array) -> Array:
    """The order of points (3, n) in which each aligned run of 8, 16, 32, ... lies close together.

    Each run is halved across its longest side. The last point is repeated up to a multiple of 8.
    """
    count = centres.shape[1]
    run = 1 << max(math.ceil(math.log2(count)), 3)
    order = np.arange(run)
    centres = np.pad(centres, ((0, 0), (0, run - count)), constant_values=np.nan)  # NaN sorts last
    while run > LANES:
        starts = np.arange(0, count, run)
        runs = centres[:, : len(starts) * run].reshape(3, -1, run)
        axes = (np.fmax.reduce(runs, axis=2) - np.fmin.reduce(runs, axis=2)).argmax(axis=0)
        halves = np.argpartition(runs[axes, np.arange(len(starts))], run // 2) + starts[:, None]
        order, centres, run = order[halves.ravel()], centres.take(halves.ravel(), axis=1), run // 2
    order = order[order < count]
    return np.pad(order, (0, -count % LANES), mode="edge")


def _nodes(corners: Array) -> Array:
    """(nodes, 6, 8) over triangles (corner, axis, n). A child that does not exist has an empty box."""
    boxes = np.stack([corners.min(axis=0) - _MARGIN, -corners.max(axis=0) - _MARGIN], axis=1).reshape(6, -1)
    boxes = boxes.reshape(6, -1, LANES).min(axis=2)
    count = LANES
    while count < boxes.shape[1]:
        count *= LANES
    boxes, levels = np.pad(boxes, ((0, 0), (0, count - boxes.shape[1])), constant_values=np.inf), []
    while boxes.shape[1] > 1:
        levels.append(boxes.reshape(6, -1, LANES).transpose(1, 0, 2))
        boxes = levels[-1].min(axis=2).T
    return np.concatenate(levels[::-1]) * np.array([1, -1] * 3, np.float32)[:, None]
