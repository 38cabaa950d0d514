"""How a predicted box differs from a true one: in rotation, in size and in the image."""

from __future__ import annotations

import numpy as np

from ...geometry.arrays import Array
from ...geometry.iou import unpack
from ...geometry.poses.groups import CUBE
from ...geometry.shapes import CORNER_SIGNS
from .columns import ObjectColumns


def pose_errors(
    truth: ObjectColumns, i: Array, predicted: ObjectColumns, j: Array
) -> tuple[Array, Array, Array]:
    """For rows `i` and `j`: degrees as written, degrees modulo symmetry, and the mean error of the sides."""
    (true_rotation, _, true_size), (rotation, _, size) = unpack(truth.boxes[i]), unpack(predicted.boxes[j])
    relative = true_rotation.transpose(0, 2, 1) @ rotation
    symmetry, cosine = truth.symmetry[i], (np.trace(relative, axis1=1, axis2=2) - 1) / 2

    traces = np.einsum("nij,gji->ng", relative, CUBE)
    permutation = traces.argmax(axis=1)
    renamed = np.einsum("nij,ni->nj", np.abs(CUBE[permutation]), size)

    # Axes are told apart only as far as both objects name them: a box cannot name the axes of a mug.
    box, revolution, sphere = (symmetry == name for name in ("box", "revolution", "sphere"))
    found_box, found_revolution, found_sphere = (
        predicted.symmetry[j] == name for name in ("box", "revolution", "sphere")
    )
    both_z = relative[:, 2, 2]
    both_z = np.where(truth.reversible[i] | predicted.reversible[j], np.abs(both_z), both_z)
    cases = [
        (sphere | found_sphere, 1.0),
        (revolution & found_box, np.abs(relative[:, 2]).max(axis=1)),
        (revolution, both_z),
        (found_revolution, np.abs(relative[:, :, 2]).max(axis=1)),
        (box | found_box, (traces.max(axis=1) - 1) / 2),
    ]
    modulo = _degrees(np.select([case for case, _ in cases], [value for _, value in cases], cosine))
    gaps = renamed - true_size
    across = np.sort(renamed[:, :2], axis=1) - np.sort(true_size[:, :2], axis=1)
    gaps[revolution, :2] = across[revolution]
    gaps[sphere] = (np.sort(size, axis=1) - np.sort(true_size, axis=1))[sphere]
    return _degrees(cosine), modulo, np.abs(gaps).mean(axis=1)


def _degrees(cosine: Array) -> Array:
    return np.degrees(np.arccos(np.clip(cosine, -1, 1)))


def outlines(objects: ObjectColumns) -> Array:
    """(n, 3, 4): each object's stated 2D box, that of its corners, and the same without its rotation."""
    rotation, centre, size = unpack(objects.boxes)
    unrotated = CORNER_SIGNS * size[:, None] / 2
    corners = (
        np.stack([unrotated @ rotation.transpose(0, 2, 1), unrotated]).transpose(2, 1, 0, 3) + centre[:, None]
    )
    rays = corners[..., :2] / np.maximum(corners[..., 2:], 1e-6)
    projected = np.concatenate([rays.min(axis=0), rays.max(axis=0)], axis=-1)
    return np.concatenate([objects.bbox[:, None], projected], axis=1)


def rectangle_iou(a: Array, b: Array) -> Array:
    """(n,) for rectangles (n, 4) of x0, y0, x1, y1."""
    intersection = _area(np.maximum(a[:, :2], b[:, :2]), np.minimum(a[:, 2:], b[:, 2:]))
    return intersection / np.maximum(
        _area(a[:, :2], a[:, 2:]) + _area(b[:, :2], b[:, 2:]) - intersection, 1e-300
    )


def _area(low: Array, high: Array) -> Array:
    sides = np.maximum(high - low, 0)
    return sides[:, 0] * sides[:, 1]
