"""Non-maximum suppression of boxes."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from primitivepose.detector.voting.postprocessing import non_maximum_suppression
from primitivepose.detector.voting.tensors import Boxes
from primitivepose.geometry.iou import iou_matrix, pack_arrays


def kept(centre, rotation, size):
    boxes = Boxes(*(torch.tensor(np.array(part), dtype=torch.float32) for part in (centre, rotation, size)))
    return non_maximum_suppression(boxes, torch.ones(len(size), dtype=torch.bool)).numpy()


@pytest.mark.parametrize("spread", [0.01, 0.1, 3])
def test_kept_boxes_hardly_overlap_and_each_dropped_one_overlaps_a_better_one(spread):
    rng = np.random.default_rng(60)
    centre, size = rng.normal((0, 0, 1), 0.05, (60, 3)), rng.uniform(0.02, 0.15, (60, 3))
    rotation = Rotation.from_rotvec(rng.normal(0, spread, (60, 3))).as_matrix()
    stays, boxes = kept(centre, rotation, size), pack_arrays(rotation, centre, size)
    with_better = np.triu(iou_matrix(boxes, boxes), 1)[stays].max(axis=0)
    assert 1 < stays.sum() < 60
    assert with_better[stays].max() < 0.33 and with_better[~stays].min() > 0.04


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("side", "count"), [(0.04, 2), (0.15, 1)])
def test_a_small_neighbour_in_the_corner_of_a_large_box_stays_and_a_fragment_does_not(order, side, count):
    centre, size = [[0, 0, 1], np.array([0, 0, 1]) + (0.3 - side) / 2], [[0.3] * 3, [side] * 3]
    assert kept(centre[::order], [np.eye(3)] * 2, size[::order]).sum() == count
