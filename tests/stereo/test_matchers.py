import cv2
import numpy as np
import pytest
import safetensors.torch
import torch

from primitivepose.dataset.images import read_image, read_pfm
from primitivepose.generator.engines import open_engine
from primitivepose.generator.pipeline import make_sample
from primitivepose.generator.preset import load_preset
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.checkpoints import FORMAT, SHIPPED
from primitivepose.stereo.compact.matcher import full_range
from primitivepose.stereo.matcher import load_matcher


@pytest.fixture(scope="module")
def compact():
    return load_matcher(device="cpu")


@pytest.fixture(params=["aanet", "sgbm"])
def matcher(request, compact):
    return compact if request.param == "aanet" else load_matcher("sgbm")


def wall(height, width, disparity):
    noise = np.random.default_rng(0).integers(0, 256, (height, width + disparity, 3), np.uint8)
    noise = cv2.GaussianBlur(noise, (0, 0), 1.2)
    return noise[:, :width], noise[:, disparity:]


@pytest.mark.parametrize(("disparity", "limit"), [(0, 64), (37, 64), (64, 64), (301, 320)])
def test_every_disparity_of_the_range_is_reached(matcher, disparity, limit):
    found = matcher(*wall(70, 650, disparity), limit).disparity[:, disparity + 8 :]
    assert (np.abs(found - disparity) < 1).mean() > 0.95


@pytest.mark.parametrize("limit", [12, 13, 28, 29])
def test_a_batch_over_the_full_range_gives_each_pair_its_own_match(compact, limit):
    pairs = [wall(40, 100, disparity) for disparity in (3, 11)]
    for pair, match in zip(pairs, compact.match_batch(pairs, full_range(limit)), strict=True):
        alone = compact(*pair, limit).disparity
        assert np.array_equal(alone, compact(*pair, full_range(limit)).disparity)
        assert np.median(np.abs(match.disparity - alone)) < 0.02


def test_a_matcher_that_runs_out_of_memory_goes_on_unless_its_device_is_named(compact, caplog):
    def short_of_memory(device):
        def fail(*_):
            hook.remove()
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

        matcher = load_matcher(device=device)
        hook = matcher.network.register_forward_pre_hook(fail)
        return matcher(*wall(40, 100, 5), 20).disparity

    assert np.array_equal(short_of_memory(None), compact(*wall(40, 100, 5), 20).disparity)
    assert caplog.messages == ["The GPU runs out of memory, so the CPU is used."]
    with pytest.raises(UserError, match="runs out of memory"):
        short_of_memory("cpu")


@pytest.mark.parametrize("size", [(1, 1), (5, 300), (201, 7), (33, 65)])
def test_any_size_gives_a_value_at_every_pixel(matcher, size):
    match = matcher(*wall(*size, 2), 40)
    assert match.disparity.shape == match.confidence.shape == size
    assert match.disparity.dtype == match.confidence.dtype == np.float32
    assert (np.isfinite(match.disparity) & (match.disparity >= 0)).all()
    assert ((match.confidence >= 0) & (match.confidence <= 1)).all()


def test_blank_views_give_finite_values(matcher):
    black = np.zeros((64, 96, 3), np.uint8)
    assert np.isfinite(matcher(black, black, 32).disparity).all()


def test_views_that_are_no_pair_are_refused(matcher):
    left, right = wall(40, 60, 2)
    with pytest.raises(UserError, match="differ in size"):
        matcher(left, right[1:], 16)
    with pytest.raises(UserError, match="RGB uint8"):
        matcher(left / 255, right / 255, 16)


def test_a_pair_over_the_volume_limit_keeps_its_size_and_its_pixel_units(compact, monkeypatch):
    monkeypatch.setattr(compact, "max_volume", 200 * 400 * 128 // 5)
    found = compact(*wall(200, 400, 90), 128).disparity
    assert found.shape == (200, 400)
    assert np.median(found[:, 100:]) == pytest.approx(90, abs=0.5)


def test_bfloat16_gives_what_the_default_precision_gives(compact, monkeypatch):
    pair = wall(96, 200, 21)
    default = compact(*pair, 48).disparity
    monkeypatch.setattr(compact, "dtype", torch.bfloat16)
    assert np.median(np.abs(compact(*pair, 48).disparity - default)) < 0.05


def test_the_compiled_kernels_give_what_torch_alone_gives(compact, monkeypatch):
    monkeypatch.setattr(compact, "dtype", torch.float32)
    pair = wall(70, 300, 21)
    with torch.no_grad():
        plain = compact.match_tensors(*(torch.tensor(view[None]) for view in pair), (70, 300), 64)
    for ours, theirs in zip(compact(*pair, 64), plain, strict=True):
        assert np.quantile(np.abs(ours - theirs[0, 0].numpy()), 0.99) < 1e-3


def test_on_fresh_frames_it_beats_sgbm_and_knows_where_it_is_wrong(compact):
    engine, sgbm, rows = open_engine("raycast", None), load_matcher("sgbm"), []
    for index in range(6):
        sample = make_sample(load_preset("tabletop"), 77, index, engine, compact)
        truth = sample.frame.camera.depth_to_disparity(sample.depth)
        wrong = [
            np.abs(x - truth) > 2 for x in (sample.disparity, sgbm(sample.left, sample.right, 192).disparity)
        ]
        rows.append([*wrong, sample.instances > 0, sample.confidence > 0.9])
    ours, baseline, objects, sure = np.moveaxis(np.array(rows), 1, 0)
    assert ours.mean() < min(0.1, baseline.mean())
    assert ours[objects].mean() < baseline[objects].mean()
    assert sure.mean() > 0.6
    assert ours[sure].mean() < ours.mean() / 3


def test_on_photographs_bad_2_is_under_eight_per_cent(compact, shared):
    shares = []
    for scene in sorted((shared / "real" / "middlebury").iterdir()):
        left, right, mask = (read_image(scene / name) for name in ("im0.png", "im1.png", "mask0nocc.png"))
        errors = np.abs(compact(left, right, left.shape[1] // 3).disparity - read_pfm(scene / "disp0GT.pfm"))
        shares.append((errors[mask[..., 0] == 255] > 2).mean())
    assert len(shares) == 6
    assert np.mean(shares) < 0.08


@pytest.mark.parametrize(
    ("fault", "message"),
    [("missing", "missing"), ("nan", "not finite"), ("foreign", "not in the format"), ("cut", "cannot read")],
)
def test_weights_that_are_not_whole_are_refused(tmp_path, fault, message):
    weights = safetensors.torch.load_file(SHIPPED)
    if fault == "missing":
        del weights["encoder.stem.bias"]
    if fault == "nan":
        weights["encoder.stem.bias"] = weights["encoder.stem.bias"] * np.nan
    data = safetensors.torch.save(weights, {"format": "pt" if fault == "foreign" else FORMAT})
    (tmp_path / "w.safetensors").write_bytes(data[: -100 if fault == "cut" else None])
    with pytest.raises(UserError, match=message):
        load_matcher(weights=tmp_path / "w.safetensors")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "raft"}, "aanet or sgbm"),
        ({"name": "sgbm", "weights": "w.pth"}, "no weights"),
        ({"weights": "absent.pth"}, "no weights file"),
        ({"device": "cuda:99"}, "no device"),
    ],
)
def test_a_wrong_choice_is_named(options, message):
    with pytest.raises(UserError, match=message):
        load_matcher(**options)
