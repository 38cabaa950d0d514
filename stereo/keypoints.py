"""A few hundred confident matches between two views, wherever they lie: cheap evidence about a pair."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from ..geometry.arrays import Array

_WORK_PIXELS = 640 * 400
_CORNERS = 1200
_RADIUS = 7
_MIN_CORRELATION = 0.8
_NEIGHBOURS = 8
_TILE = 48


class FeatureMatches(NamedTuple):
    """`points` (n, 2) in the left image and `flow` (n, 2) to the right one, in pixels.

    `resemblance` is the fraction of strong corners that have any similar patch in the other view,
    unique or not; it is None where either view has too few to tell.
    """

    points: Array
    flow: Array
    resemblance: float | None


def match_features(left: Array, right: Array) -> FeatureMatches:
    """Match the corners of two RGB images of one size, leaving out repeated patterns and lone matches."""
    height, width = left.shape[:2]
    shrink = max((width * height / _WORK_PIXELS) ** 0.5, 1)
    size = max(round(width / shrink), 1), max(round(height / shrink), 1)
    views = [_detail(view, size) for view in (left, right)]
    (here, patches, strength), (there, others, other_strength) = (_corners(view) for view in views)
    if min(len(here), len(there)) <= _NEIGHBOURS:
        return FeatureMatches(np.empty((0, 2)), np.empty((0, 2)), None)

    scores = _products(patches, others)
    rows, best = np.arange(len(here)), scores.argmax(1)
    top = scores[rows, best]
    mutual = scores.max(0)[best] == top
    strong = strength > 6
    telling = min(strong.sum(), (other_strength > 6).sum()) >= 200
    resemblance = float((top[strong] > _MIN_CORRELATION).mean()) if telling else None
    scores[rows, best] = -1
    rival = np.maximum(scores.max(1), scores.max(0)[best])
    confident = mutual & (top > _MIN_CORRELATION) & (1 - top < 0.5 * (1 - rival) - 0.01)
    points, flow = _refine(views, here[confident], there[best[confident]])
    keep = _agree_with_neighbours(points, flow)
    factor = np.array([width, height]) / size
    return FeatureMatches((points[keep] + 0.5) * factor - 0.5, flow[keep] * factor, resemblance)


def _products(a: Array, b: Array) -> Array:
    """`a @ b.T`, in tiles too small for OpenBLAS's threads, which would spin on and slow the matcher."""
    rows, columns = (np.pad(x, ((0, -len(x) % _TILE), (0, 0))).reshape(-1, _TILE, x.shape[1]) for x in (a, b))
    whole = np.empty((len(rows), _TILE, len(columns), _TILE), a.dtype)
    np.matmul(rows[:, None], columns.swapaxes(1, 2), out=whole.swapaxes(1, 2))
    return whole.reshape(len(rows) * _TILE, -1)[: len(a), : len(b)]


def _detail(image: Array, size: tuple[int, int]) -> Array:
    """Float grey levels at `size`, without noise and without the slow changes of brightness."""
    grey = cv2.resize(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    grey = grey.astype(np.float32)
    return cv2.GaussianBlur(grey, (5, 5), 0.8) - cv2.blur(grey, (15, 15))


def _corners(view: Array) -> tuple[Array, Array, Array]:
    """Corners (n, 2), the patch round each at unit length, and each patch's contrast in grey levels."""
    side = 2 * _RADIUS + 1
    mask = np.zeros(view.shape, np.uint8)
    mask[_RADIUS:-_RADIUS, _RADIUS:-_RADIUS] = 1
    found = cv2.goodFeaturesToTrack(view, _CORNERS, 0.001, 4, mask=mask, blockSize=5)
    if found is None:
        return np.empty((0, 2)), np.empty((0, side * side)), np.empty(0)
    x, y = found[:, 0].astype(int).T - _RADIUS
    patches = np.lib.stride_tricks.sliding_window_view(view, (side, side))[y, x].reshape(len(x), -1)
    patches = patches[:, ::2]  # A chequerboard, which holds nearly all of a blurred patch.
    patches = patches - patches.mean(1, keepdims=True)
    lengths = np.linalg.norm(patches, axis=1) + 1e-6
    return found[:, 0], patches / lengths[:, None], lengths / patches.shape[1] ** 0.5


def _refine(views: list[Array], here: Array, there: Array) -> tuple[Array, Array]:
    """The matches that Lucas-Kanade settles close by, with their flow to a fraction of a pixel."""
    if not len(here):
        return here, there
    first, second = (cv2.convertScaleAbs(np.tanh(view / 40) + 1, alpha=127.5) for view in views)
    moved, done, _ = cv2.calcOpticalFlowPyrLK(
        first, second, here, there.copy(), winSize=(13, 13), maxLevel=0, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    good = (done[:, 0] == 1) & (np.abs(moved - there).max(1) < 2)
    return here[good], (moved - here)[good]


def _agree_with_neighbours(points: Array, flow: Array) -> Array:
    """Whether two of each match's nearest matches move as one surface would."""
    if len(points) < 3:
        return np.zeros(len(points), bool)
    count = min(_NEIGHBOURS + 1, len(points))
    distance, nearest = cv2.batchDistance(points, points, cv2.CV_32F, normType=cv2.NORM_L2, K=count)
    across, down = np.abs(flow).sum(0)
    slopes = (0.15, 0.03) if across >= down else (0.03, 0.15)  # Depth changes the flow along the baseline.
    allowed = 1 + distance[:, 1:, None] * slopes
    return (np.abs(flow[nearest[:, 1:]] - flow[:, None]) < allowed).all(2).sum(1) >= 2
