import hashlib
import io
import json
import os
from itertools import product

import numpy as np
import pytest
import torch

from primitivepose.dataset.images import read_image
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.published.deform import deform_conv
from primitivepose.stereo.published.matcher import load_published
from primitivepose.stereo.published.network import AANet, correlate
from support.cameras import ideal_pair, reference_matcher, reference_weights


@pytest.fixture(scope="module")
def weights():
    return reference_weights()


@pytest.fixture(scope="module")
def matcher():
    return reference_matcher()


@pytest.mark.parametrize("name", ["aanet", "aanet_plus"])
def test_the_network_is_the_same_function_of_its_weights_as_the_authors(shared, tmp_path, name):
    folder, weights = shared / "aanet", reference_weights(plus=name == "aanet_plus")
    shapes = {key: list(tensor.shape) for key, tensor in weights.items()}
    assert shapes == json.loads((folder / f"{name}_keys.json").read_text())
    torch.save(weights, tmp_path / "a.pth")
    views = (read_image(folder / f"{side}.png") for side in ("left", "right"))
    disparity, confidence = load_published(tmp_path / "a.pth", "cpu")(*views, 192)
    assert np.abs(disparity - np.load(folder / f"{name}_disparity.npy")).mean() < 0.002
    assert disparity.dtype == np.float32 and confidence is None


def naive_deform_conv(x, controls, weight, stride):
    half, (height, width) = len(x) // 2, x.shape[1:]
    result = np.zeros((len(weight), *controls.shape[1:]))
    for row, column, group, tap in product(*map(range, (*controls.shape[1:], 2, 9))):
        dy, dx = controls[18 * group + 2 * tap :, row, column][:2]
        y, u = row * stride - 2 + 2 * (tap // 3) + dy, column * stride - 2 + 2 * (tap % 3) + dx
        mask = 2 / (1 + np.exp(-controls[36 + 9 * group + tap, row, column]))
        own = slice(group * half, (group + 1) * half)
        for i, j in product(range(height), range(width)):
            if share := max(1 - abs(y - i), 0) * max(1 - abs(u - j), 0):
                result[:, row, column] += mask * share * weight[:, own, tap // 3, tap % 3] @ x[own, i, j]
    return result


@pytest.mark.parametrize("stride", [1, 2])
def test_deformable_convolution_agrees_with_its_definition_also_outside_the_map(stride):
    rng = np.random.default_rng(stride)
    x, weight = rng.normal(size=(2, 4, 6, 8)), rng.normal(size=(3, 4, 3, 3))
    controls = rng.normal(0, 3, (2, 54, 6 // stride, 8 // stride))
    fast = deform_conv(*map(torch.from_numpy, (x, controls, weight)), stride)
    for item in range(2):
        np.testing.assert_allclose(
            fast[item], naive_deform_conv(x[item], controls[item], weight, stride), atol=1e-9
        )


@pytest.mark.parametrize("width", [3, 8, 21])
def test_correlation_agrees_with_a_loop_over_disparities(width):
    left, right = torch.randn(2, 2, 5, 4, width, generator=torch.Generator().manual_seed(0))
    naive = torch.zeros(2, 8, 4, width)
    for d in range(min(8, width)):
        naive[:, d, :, d:] = (left[..., d:] * right[..., : width - d]).mean(1)
    torch.testing.assert_close(correlate(left, right, 8), naive)


@pytest.mark.parametrize("plus", [False, True])
def test_the_network_makes_its_tensors_on_the_device_of_its_input(plus):
    view = torch.empty(1, 3, 96, 96, device="meta")
    assert AANet(plus).eval().to("meta")(view, view).shape == (1, 96, 96)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_gives_the_result_of_the_cpu(matcher):
    views = ideal_pair()
    assert (
        np.abs(reference_matcher(device="cuda")(*views).disparity - matcher(*views).disparity).mean() < 0.002
    )


@pytest.mark.parametrize("shape", [(1, 1), (49, 17)])
def test_any_image_size_works(matcher, shape):
    left, right = (view[: shape[0], : shape[1]] for view in ideal_pair())
    assert matcher(left, right, 64).disparity.shape == shape


def test_a_range_past_192_is_matched_at_a_smaller_size_and_said_once(matcher, caplog):
    small = [view[:48, :96] for view in ideal_pair()]
    large = [view.repeat(2, 0).repeat(2, 1) for view in small]
    matcher(*large, 384)
    disparity = matcher(*large, 384).disparity
    assert disparity.shape == (96, 192)
    assert disparity.mean() == pytest.approx(2 * matcher(*small, 192).disparity.mean(), rel=1e-3)
    assert caplog.text.count("matches at 96 x 48") == 1


def test_a_training_checkpoint_of_an_old_torch_loads(tmp_path, weights, matcher):
    state = {f"module.{key}": value for key, value in weights.items()}
    state["module.aggregation.final_conv.1.weight"] = torch.zeros(32, 32, 1, 1)
    content = {"epoch": 3, "epe": np.float64(0.9), "best_epe": np.float32(0.8), "state_dict": state}
    buffer = io.BytesIO()
    torch.save(content, buffer, _use_new_zipfile_serialization=False)
    # The released files were saved from a GPU.
    data = buffer.getvalue().replace(b"X\x03\x00\x00\x00cpu", b"X\x06\x00\x00\x00cuda:0")
    assert b"cuda:0" in data
    (tmp_path / "a.pth").write_bytes(data)
    random_state = torch.get_rng_state()
    loaded = load_published(tmp_path / "a.pth", "cpu")
    assert torch.equal(torch.get_rng_state(), random_state)
    views = [view[:48, :48] for view in ideal_pair()]
    assert np.array_equal(loaded(*views).disparity, matcher(*views).disparity)
    assert loaded.fingerprint == hashlib.sha256(data).hexdigest()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"refinement.1.final_conv.bias": None}, "lacks 1 of"),
        ({"refinement.1.final_conv.bias": torch.zeros(2)}, r"shape \[2\], not \[1\]"),
        ({"refinement.1.final_conv.bias": torch.tensor([torch.nan])}, "NaN"),
        ({"refinement.2.final_conv.bias": torch.zeros(1)}, "another variant"),
    ],
)
def test_faulty_weights_are_refused(tmp_path, weights, change, message):
    torch.save({key: value for key, value in (weights | change).items() if value is not None}, tmp_path / "a")
    with pytest.raises(UserError, match=message):
        load_published(tmp_path / "a", "cpu")


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save({"state_dict": MakesFolder()}, tmp_path / "a")
    with pytest.raises(UserError, match="more than tensors"):
        load_published(tmp_path / "a", "cpu")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("data", [b"", b"<html>Quota exceeded</html>", b"PK\x03\x04"])
def test_a_failed_download_is_named(tmp_path, data):
    (tmp_path / "a.pth").write_bytes(data)
    with pytest.raises(UserError, match="download it again"):
        load_published(tmp_path / "a.pth", "cpu")
