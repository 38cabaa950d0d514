"""The compiled kernels against torch's own operations."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.nn import functional

from primitivepose.detector.backbone import Backbone
from primitivepose.learning.folding import fold_normalisation
from primitivepose.learning.kernels.convolution import can_convolve, convolve
from primitivepose.learning.kernels.products import band_products, dots_at, matmul
from primitivepose.learning.kernels.running import vector_lanes

pytestmark = pytest.mark.skipif(not vector_lanes(), reason="the kernels need AVX2 and torch's OpenMP")

WINDOWS = [
    ((3, 3), 1),
    ((3, 3), 2),
    ((1, 1), 1),
    ((4, 4), 2),
    ((6, 6), 2),
    ((7, 7), 2),
    ((3, 3, 1), 1),
    ((3, 3, 3), 1),
    ((1, 1, 3), 1),
    ((2, 2, 3), 2),
]


@pytest.fixture(autouse=True)
def seeded():
    threads = torch.get_num_threads()
    torch.manual_seed(0)
    yield random.Random(0)
    torch.set_num_threads(threads)


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=3e-4, rtol=1e-4)


def random_layer(rng, kernel, stride, batch=None):
    inputs, outputs = rng.choice([4, 8, 12, 16, 48]), rng.choice([1, 16, 27, 32])
    x = torch.randn(
        batch or rng.randint(1, 3), *(rng.randint(2, 23) for _ in kernel), inputs + rng.choice([0, 4])
    )
    weight = torch.randn(outputs, inputs, *kernel)
    weight /= weight[0].numel() ** 0.5
    padding = [(side - 1) // 2 for side in kernel]
    return x[..., :inputs].movedim(-1, 1), weight, torch.randn(outputs), [stride] * len(kernel), padding


@pytest.mark.parametrize(("kernel", "stride"), WINDOWS)
def test_a_convolution_with_any_sum_and_slope_is_torchs(kernel, stride, seeded):
    for _ in range(12):
        x, *layer = random_layer(seeded, kernel, stride)
        x = seeded.choice([x, x.contiguous()])
        plain = (functional.conv2d if x.ndim == 4 else functional.conv3d)(x, *layer)
        close(convolve(x, *layer), plain)
        (batch, outputs, height, width, *depth), slope = plain.shape, seeded.choice([0, 0.1, 1])
        for added in (torch.randn_like(plain), torch.randn(batch, outputs, *[1] * len(kernel))):
            close(convolve(x, *layer, added, slope), functional.leaky_relu(plain + added, slope))
        if height % 2 == width % 2 == 0:
            half = torch.randn(batch, outputs, height // 2, width // 2, *depth)
            close(convolve(x, *layer, half), plain + half.repeat_interleave(2, 2).repeat_interleave(2, 3))


@pytest.mark.parametrize(("kernel", "stride"), WINDOWS)
def test_no_bit_depends_on_the_threads_or_the_batch(kernel, stride, seeded):
    x, weight, *layer = random_layer(seeded, kernel, stride, batch=5)
    torch.set_num_threads(1)
    alone = torch.cat([convolve(image[None], weight, *layer) for image in x])
    torch.set_num_threads(3)
    assert torch.equal(convolve(x, weight.clone(), *layer), alone)


def test_several_python_threads_can_convolve_at_once(seeded):
    layers = [random_layer(seeded, *window) for window in WINDOWS] * 3
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda layer: convolve(*layer), layers))
    assert all(torch.equal(found, convolve(*layer)) for found, layer in zip(together, layers, strict=True))


def test_changed_weights_are_followed(seeded):
    x, weight, *layer = random_layer(seeded, (3, 3), 1)
    convolve(x, weight, *layer)
    close(convolve(x, weight.mul_(-2), *layer), functional.conv2d(x, weight, *layer))


def test_shapes_that_do_not_fit_are_refused_before_any_memory_is_read():
    x, weight, bias = torch.randn(1, 8, 6, 6), torch.randn(16, 8, 3, 3), torch.randn(16)
    for wrong in (
        lambda: convolve(x[:, :4], weight, bias, (1, 1), (1, 1)),
        lambda: convolve(x, weight, bias, (1, 1), (1, 1), torch.randn(1, 16, 5, 6)),
        lambda: matmul(torch.randn(3, 4), torch.randn(5, 6)),
        lambda: band_products(torch.randn(1, 9, 4), torch.randn(1, 4, 11), 4, 1),
        lambda: dots_at(torch.randn(4, 16), torch.randn(4, 16), torch.zeros(2, 5)),
    ):
        with torch.inference_mode(), pytest.raises(ValueError, match=r"\(\d"):
            wrong()


def test_only_float32_inference_uses_the_kernels():
    x = torch.zeros(1, 8, 4, 4)
    with torch.no_grad():
        assert not can_convolve(x)
    with torch.inference_mode():
        assert can_convolve(x)
        assert not any(map(can_convolve, (x.double(), x[:, :3], x[:0])))
        with torch.autocast("cpu"):
            assert not can_convolve(x)


@torch.inference_mode()
def test_products_of_any_shape_and_layout_are_torchs(seeded):
    for threads in [1, 3] * 20:
        torch.set_num_threads(threads)
        items, rows, terms, columns = (seeded.randint(1, most) for most in (3, 400, 40, 50))
        a, b = (
            seeded.choice([torch.randn(items, m, n), torch.randn(items, n, m).mT, torch.randn(m, n)])
            for m, n in ((rows, terms), (terms, columns))
        )
        close(matmul(a, b), a @ b)
        step = seeded.randint(1, min(columns, 3))
        a, b = torch.randn(items, rows, terms), torch.randn(items, step * rows + columns, terms).mT
        band = step * torch.arange(rows)[:, None] + torch.arange(columns)
        close(band_products(a, b, columns, step), (a @ b).gather(2, band.expand(items, -1, -1)))


@pytest.mark.parametrize("inference", [False, True])
def test_dots_are_those_with_the_chosen_rows(inference):
    vectors, table, places = torch.randn(52, 16), torch.randn(9, 16), torch.randint(9, (3, 52))
    with torch.inference_mode(inference):
        close(dots_at(vectors, table, places), (table[places] * vectors).sum(2))


@pytest.mark.skipif(vector_lanes() < 16, reason="the other tests run on AVX2 here")
def test_the_kernels_for_avx2_pass_too():
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__]
    run = subprocess.run(
        command, env=os.environ | {"ATEN_CPU_CAPABILITY": "avx2"}, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stdout
    assert "1 skipped" in run.stdout


def test_a_folded_backbone_gives_in_inference_what_it_gives_in_torch():
    network, x = Backbone(12, (16, 32, 32, 48, 48)).eval(), torch.randn(2, 12, 64, 96)
    plain = network(x).detach()
    fold_normalisation(network)
    with torch.inference_mode():
        close(network(x), plain)
