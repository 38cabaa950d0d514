"""The baseline: OpenCV's semi-global block matching, with its holes filled."""

from __future__ import annotations

import cv2
import numpy as np

from ..geometry.arrays import Array
from .match import Match, check_pair

_BLOCK = 3


class Sgbm:
    """Three-way SGBM with a left-right check. Confidence is 1 where it matched and 0 where it was filled."""

    fingerprint = "sgbm"

    def __call__(self, left: Array, right: Array, max_disparity: int) -> Match:
        count = (check_pair(left, right, max_disparity) // 16 + 1) * 16
        sgbm = cv2.StereoSGBM.create(
            numDisparities=count,
            blockSize=_BLOCK,
            P1=8 * 3 * _BLOCK**2,
            P2=32 * 3 * _BLOCK**2,
            disp12MaxDiff=1,
            uniquenessRatio=10,
            speckleWindowSize=100,
            speckleRange=2,
            mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
        )
        # SGBM skips the first `count` columns, so it is given that many to spare.
        height = len(left)
        rows = max(16 - height, 0)
        a, b = (cv2.copyMakeBorder(view, 0, rows, count, 2, cv2.BORDER_REPLICATE) for view in (left, right))
        disparity = sgbm.compute(a, b)[:height, count:-2].astype(np.float32) / 16
        matched = disparity >= 0
        return Match(fill_holes(disparity, matched), matched.astype(np.float32))


def fill_holes(disparity: Array, valid: Array) -> Array:
    """Give each invalid pixel the farther of its nearest valid neighbours in the row, or else 0."""
    columns = np.arange(disparity.shape[1], dtype=np.int32)
    values = np.where(valid, disparity, np.float32(np.inf))
    before = np.maximum.accumulate(np.where(valid, columns, 0), axis=1)
    after = np.minimum.accumulate(np.where(valid, columns, columns[-1])[:, ::-1], axis=1)[:, ::-1]
    filled = np.minimum(np.take_along_axis(values, before, 1), np.take_along_axis(values, after, 1))
    return np.nan_to_num(filled, posinf=0.0)
