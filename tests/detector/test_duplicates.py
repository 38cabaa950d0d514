"""Dropping duplicate boxes."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from primitivepose.detector.voting.results import MIN_PART, SAME_INSIDE, SAME_IOU, to_objects
from primitivepose.geometry import iou
from primitivepose.geometry.camera import ZED2


def kept_by_the_whole_matrix(centre, rotation, size):
    boxes, volume = iou.pack_arrays(rotation, centre, size), size.prod(1)
    overlap = iou.iou_matrix(boxes, boxes)
    shared = overlap / (1 + overlap) * np.add.outer(volume, volume)
    part = np.maximum(np.minimum.outer(volume, volume), MIN_PART * np.maximum.outer(volume, volume))
    same = (overlap > SAME_IOU) | (shared > SAME_INSIDE * part)
    kept = []
    for i in range(len(boxes)):
        if not same[i, kept].any():
            kept.append(i)
    return kept


@pytest.mark.parametrize("spread", [0.01, 0.1, 3])
@pytest.mark.parametrize("count", [0, 1, 60])
def test_the_same_boxes_are_kept_as_by_every_iou_and_numba_is_not_needed(count, spread, monkeypatch):
    rng = np.random.default_rng(count)
    centre, size = rng.normal((0, 0, 1), 0.05, (count, 3)), rng.uniform(0.02, 0.15, (count, 3))
    rotation = Rotation.from_rotvec(rng.normal(0, spread, (count + 1, 3))).as_matrix()[1:]
    score = np.linspace(0.9, 0.3, count)
    wanted = kept_by_the_whole_matrix(centre, rotation, size)
    monkeypatch.setattr(iou, "_INTERPRETED_PAIRS", 0)
    monkeypatch.delattr(iou, "_compiled")
    found = to_objects((centre, rotation, size, score, np.zeros((count, 5)), (0, 0, 1)), ZED2, 0.25)
    assert [obj.score for obj in found] == score[wanted].tolist()
    assert count < 2 or 1 < len(found) < count


@pytest.mark.parametrize("score", [[0.9, 0.8], [0.8, 0.9]])
@pytest.mark.parametrize(("side", "count"), [(0.04, 2), (0.15, 1)])
def test_a_small_neighbour_in_the_corner_of_a_large_box_stays_and_a_fragment_does_not(score, side, count):
    centre, size = [[0, 0, 1], np.array([0, 0, 1]) + (0.3 - side) / 2], [[0.3] * 3, [side] * 3]
    outputs = centre, [np.eye(3)] * 2, size, score, np.zeros((2, 5)), (0, 0, 1)
    assert len(to_objects(outputs, ZED2, 0.25)) == count
