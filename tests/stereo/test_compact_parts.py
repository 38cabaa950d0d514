"""Each fast routine of the compact network against a plain twin."""

import itertools

import pytest
import torch
from torch.nn import functional

from primitivepose.stereo.compact.aggregation import DeformableSampling
from primitivepose.stereo.compact.layers import Conv, doubled
from primitivepose.stereo.compact.network import CompactAANet
from primitivepose.stereo.compact.peaks import enlarge, two_peaks
from primitivepose.stereo.compact.refinement import from_cells, to_cells
from primitivepose.stereo.compact.sweeping import sweep
from primitivepose.stereo.compact.volume import best_in_right_view, cell_costs, correlate


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same_function(fast, plain, *inputs):
    inputs = [x.requires_grad_() for x in inputs]
    ours, theirs = fast(*inputs), plain(*inputs)
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    direction = torch.randn_like(ours)
    gradients = [torch.autograd.grad(y, inputs, direction) for y in (ours, theirs)]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def shifted_products(left, right, count, step=1):
    width = right.shape[2]
    shifted = [functional.pad(right, (0, 0, d, 0))[:, :, :width:step] for d in reversed(range(count))]
    return torch.stack([(left * x).sum(-1) for x in shifted], -1)


@pytest.mark.parametrize(("width", "step"), [(9, 1), (9, 2), (130, 2)])
def test_correlation_is_the_product_with_the_shifted_right_view(width, step):
    left, right = torch.randn(2, 3, width, 4), torch.randn(2, 3, width * step, 4)
    assert_same_function(
        lambda a, b: correlate(a, b, 12), lambda a, b: shifted_products(a, b, 12, step), left, right
    )


def test_cell_costs_are_the_mean_over_each_cell():
    left, right = torch.randn(2, 1, 4, 24, 3)
    expected = functional.avg_pool2d(shifted_products(left, right, 6).movedim(-1, 1), 2).movedim(1, -1)
    torch.testing.assert_close(cell_costs(left, right, 6)[:, :, 3:], expected[:, :, 3:])


def test_a_sweep_carries_a_match_across_a_stretch_without_evidence():
    score = torch.zeros(30, 1, 10)
    score[:3, 0, 7] = 1
    swept = sweep(score)
    assert (swept.argmax(-1) == 7).all()
    assert (swept.amax(-1) == 0).all()


@pytest.mark.parametrize("shape", [(1, 1, 4), (9, 2, 35, 12), (20, 3, 7)])
def test_a_sweep_is_the_same_to_the_bit_in_inference(shape):
    score = torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))
    with torch.inference_mode():
        compiled = sweep(score)
    assert torch.equal(compiled, sweep(score))


def test_rivals_for_a_right_view_pixel_lie_on_a_diagonal():
    score = torch.randn(1, 2, 9, 4)
    best = best_in_right_view(score)
    for y, x, d in itertools.product(range(2), range(9), range(4)):
        if d <= x:
            assert best[0, y, x, 3 - d] == max(
                score[0, y, x - d + e, 3 - e] for e in range(4) if x - d + e < 9
            )


def test_a_flat_kernel_gives_what_a_3d_convolution_gives():
    conv = Conv(4, 5, (3, 3, 1))
    assert_same_function(
        conv, lambda x: functional.conv3d(x, conv.weight, conv.bias, 1, (1, 1, 0)), torch.randn(2, 4, 5, 6, 3)
    )


def test_doubling_repeats_rows_and_columns():
    assert_same_function(
        doubled, lambda x: x.repeat_interleave(2, 1).repeat_interleave(2, 2), torch.randn(2, 3, 4, 5, 2)
    )


def test_deformable_sampling_is_a_weighted_sum_of_bilinear_samples():
    layer, costs, guide = DeformableSampling(3, 1.0), torch.randn(2, 6, 7, 5), torch.randn(2, 3, 6, 7) * 20
    dy, dx, logits = layer.head(guide).chunk(3, 1)
    y, x = dy + layer.taps[0] + torch.arange(6)[:, None], dx + layer.taps[1] + torch.arange(7)
    grids = torch.stack([x / 3 - 1, y / 2.5 - 1], -1).unbind(1)
    samples = [
        functional.grid_sample(costs.movedim(-1, 1), g, padding_mode="border", align_corners=True)
        for g in grids
    ]
    expected = (torch.stack(samples, 1) * logits.softmax(1)[:, :, None]).sum(1).movedim(1, -1)
    torch.testing.assert_close(layer(costs, guide), expected, atol=0.01, rtol=0)


def test_two_peaks_are_found_to_a_fraction_of_a_bin_even_at_the_ends():
    probability = torch.tensor([0.3, 0.1, 0, 0, 0, 0, 0.15, 0.45]).view(1, 1, 1, 8)
    disparities, masses = two_peaks((probability + 1e-9).log())
    torch.testing.assert_close(disparities.flatten(), torch.tensor([27.0, 1.0]))
    torch.testing.assert_close(masses.flatten(), torch.tensor([0.6, 0.4]))


def test_enlarging_smooths_slopes_and_invents_nothing_at_an_edge():
    row = enlarge(torch.tensor([[[[0.0, 1, 2, 50, 50]]]]), (1, 10), 1.5).flatten()
    assert row.tolist() == [0, 0.25, 0.75, 1.25, 1.75, 2, 50, 50, 50, 50]


def test_cells_hold_every_pixel_in_its_place():
    image = torch.randn(2, 1, 4, 6)
    assert torch.equal(from_cells(to_cells(image)), image)


def test_the_network_makes_every_tensor_on_its_input_s_device():
    view = torch.zeros(1, 64, 96, 3, dtype=torch.uint8, device="meta")
    scores, choices = CompactAANet().to("meta")(view, view, 28, torch.float32)
    assert scores.is_meta
    assert from_cells(choices.best()).shape == (1, 1, 64, 96)
