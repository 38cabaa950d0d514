"""Non-maximum suppression of masks, and the boxes that are dropped before their last fit."""

import pytest
import torch

from primitivepose.detector.voting.inference.postprocessing import (
    non_maximum_suppression,
    worth_fitting_again,
)
from primitivepose.detector.voting.tensors import Boxes


def kept(*spans, good=None):
    cells = torch.arange(1000)
    masks = torch.stack([(cells >= start) & (cells < stop) for start, stop in spans]).float()
    return non_maximum_suppression(masks, torch.tensor(good or [True] * len(spans))).tolist()


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("other", "stays"), [((390, 600), True), ((100, 200), False), ((5, 10), True)])
def test_a_neighbour_stays_and_a_fragment_or_a_merger_does_not(order, other, stays):
    assert kept(*[(0, 400), other][::order]) == [True, stays]


def test_a_mask_that_is_dropped_suppresses_no_other():
    assert kept((0, 100), (40, 140), (80, 180)) == [True, False, True]
    assert kept((0, 100), (0, 100), good=[False, True]) == [False, True]


def test_a_box_with_no_pixels_is_dropped():
    assert kept((0, 0), (0, 100)) == [False, True]


@pytest.mark.parametrize(
    ("shift", "scale", "score", "threshold", "again"),
    [
        ((0.005, 0, 0), 1.1, 0.8, 0.25, False),
        ((0.005, 0, 0), 1.1, 0.4, 0.25, True),
        ((0, 0, 0.002), 1, 0.8, 0.25, True),  # The next card of a stack.
        ((0, 0, 0), 0.7, 0.8, 0.25, True),
        ((1, 0, 0), 1, 0.1, 0.25, False),
        ((1, 0, 0), 1, 0.1, 0.1, True),
    ],
)
def test_only_hopeless_boxes_and_good_copies_are_not_fitted_again(shift, scale, score, threshold, again):
    size = torch.tensor([0.1, 0.1, 0.002]) * torch.tensor([[[1.0], [scale]]])
    boxes = Boxes(torch.tensor([[(0.0, 0, 0), shift]]), torch.eye(3).expand(1, 2, 3, 3), size)
    assert worth_fitting_again(boxes, torch.tensor([0.9, score]), threshold).tolist() == [True, again]
