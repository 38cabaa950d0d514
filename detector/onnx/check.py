"""A small scene on which an exported file is compared with torch."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from ...geometry.arrays import Array
from ...geometry.camera import Camera
from ...geometry.shapes import CORNER_SIGNS, PosedObject
from ...geometry.transforms import orbit
from ...geometry.visibility import trace_instances

_SOLIDS = [
    ("cuboid", (20.0, 20.0, 0.02), (0, 0, -0.01)),
    ("cuboid", (0.12, 0.07, 0.05), (-0.1, 0, 0.025)),
    ("cylinder", (0.07, 0.07, 0.12), (0.05, 0.08, 0.06)),
    ("sphere", (0.08, 0.08, 0.08), (0.1, -0.07, 0.04)),
]


def example_depth(width: int, height: int) -> tuple[Array, Array]:
    """The depth and the intrinsics of three objects on a table."""
    focal = 0.7 * max(width, height)
    camera = Camera(width, height, focal, focal, (width - 1) / 2, (height - 1) / 2)
    pose = orbit(np.zeros(3), 0.7, 0.5, 0.8)
    objects = [
        PosedObject(
            id=0,
            name=shape,
            shape=shape,  # type: ignore[arg-type]
            symmetry="none",
            size=np.array(size),
            translation=np.array(centre),
        ).transformed(pose)
        for shape, size, centre in _SOLIDS
    ]
    depth = np.nan_to_num(trace_instances(camera, objects)[0], posinf=0)
    return depth.astype(np.float32), np.array([focal, focal, camera.cx, camera.cy], np.float32)


def example_pair(camera: Camera, highest: int) -> tuple[Array, Array]:
    """Views of that table covered in noise, so far away that its disparity stays under `highest`."""
    depth = example_depth(camera.width, camera.height)[0]
    disparity = camera.depth_to_disparity(np.where(depth > 0, depth, np.inf))
    disparity *= min(1, 0.5 * highest / max(disparity.max(), 1))
    noise = np.random.default_rng(0).integers(0, 256, (*depth.shape, 3), np.uint8)
    right = cv2.GaussianBlur(noise, (0, 0), max(1, camera.width / 900))
    y, x = np.indices(depth.shape, np.float32)
    return cv2.remap(right, x - disparity.astype(np.float32), y, cv2.INTER_LINEAR), right


def box_difference(first: Sequence[Array], second: Sequence[Array]) -> float:
    """How far the corners of the better boxes of `first` are from those of their likes in `second`."""
    a, b = (
        (CORNER_SIGNS * size[:, None] / 2) @ rotation.swapaxes(1, 2) + centre[:, None]
        for _, centre, rotation, size, *_ in (first, second)
    )
    better = a[first[0] > 0][:3]
    apart = np.linalg.norm(better[:, None, :, None] - b[:, None], axis=4).min(3).max(2)
    return float(apart.min(1).max(initial=0))
