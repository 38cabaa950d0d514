"""Non-maximum suppression of masks."""

import pytest
import torch

from primitivepose.detector.voting.inference.postprocessing import non_maximum_suppression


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
