import json
import os
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitivepose.dataset.formats.encoding import rounded_as_stored
from primitivepose.dataset.images import write_image
from primitivepose.dataset.storage import load_sample, save_sample
from primitivepose.geometry.errors import UserError
from primitivepose.system.files import commit_files
from support.run import contents, two_cubes


def test_a_sample_comes_back_within_half_a_step(tmp_path):
    sample = two_cubes()
    frame = save_sample(tmp_path / "a.json", sample, png=True)
    back = load_sample(tmp_path / "a.json")
    for kind in ("left", "right", "instances"):
        assert np.array_equal(getattr(back, kind), getattr(sample, kind))
    np.testing.assert_allclose(back.depth, sample.depth, atol=0.00013)
    np.testing.assert_allclose(back.disparity, sample.disparity, atol=1 / 32)
    np.testing.assert_allclose(back.confidence, sample.confidence, atol=0.034)
    assert set(contents(tmp_path)) == {"a.json", *frame.files.values()}


@given(st.floats(0.01, 1e5), st.floats(0, 1))
def test_no_disparity_is_clipped_wrapped_or_lost(tmp_path_factory, span, share_below_zero):
    path, sample = tmp_path_factory.mktemp("range") / "a.json", two_cubes(16, 8)
    disparity = ((np.linspace(0, 1, 128).reshape(8, 16) - share_below_zero) * span).astype(np.float32)
    disparity[3, 3:5] = 0, np.nan
    frame = save_sample(path, replace(sample, disparity=disparity), ["disparity"])
    back = load_sample(path).disparity
    assert frame.disparity_scale <= max(1 / 16, span / 30000)
    np.testing.assert_allclose(back, disparity, atol=frame.disparity_scale)
    np.testing.assert_array_equal(back, rounded_as_stored(disparity, frame.disparity_scale))


def test_a_reader_that_knows_only_the_disparity_file_gets_no_wrong_value(tmp_path):
    sample = two_cubes(doffs=5.0)
    save_sample(tmp_path / "a.json", sample)
    data = json.loads((tmp_path / "a.json").read_text())
    stored = cv2.imread(str(tmp_path / data["files"]["disparity"]), cv2.IMREAD_UNCHANGED)
    assert np.array_equal(stored == 0, sample.disparity < 0)
    assert (stored == 0).any()
    assert np.abs(stored * data["disparity_scale"] - sample.disparity)[stored > 0].max() < 0.04


def test_a_far_depth_gets_a_coarser_scale(tmp_path):
    sample = two_cubes()
    save_sample(tmp_path / "a.json", replace(sample, depth=sample.depth * 100))
    np.testing.assert_allclose(load_sample(tmp_path / "a.json").depth, sample.depth * 100, atol=0.002)


def test_a_frame_that_compresses_badly_stays_under_700_kb(tmp_path):
    sample, rng = two_cubes(896, 512), np.random.default_rng(0)
    grain = np.clip(rng.normal(128, 30, (512, 896, 3)), 0, 255).astype(np.uint8)
    noise = rng.random((512, 896), np.float32)
    noisy = replace(sample, left=grain, right=grain, disparity=sample.disparity + 4 * noise, confidence=noise)
    save_sample(tmp_path / "all/a.json", noisy)
    assert sum(map(len, contents(tmp_path / "all").values())) < 700_000
    save_sample(tmp_path / "one/a.json", noisy, ["disparity"])
    assert contents(tmp_path / "one")["a_disparity.png"] == contents(tmp_path / "all")["a_disparity.png"]


def test_only_the_kinds_asked_for_are_written_and_read(tmp_path):
    frame = save_sample(tmp_path / "a.json", two_cubes(), ["depth", "left"])
    assert frame.files == {"left": "a_left.jpg", "depth": "a_depth.png"}
    assert frame.disparity_scale is None
    back = load_sample(tmp_path / "a.json", ["depth", "right"])
    assert (back.left, back.right, back.depth.shape) == (None, None, (64, 96))
    with pytest.raises(UserError, match="no kind of image 'dept'"):
        load_sample(tmp_path / "a.json", ["dept"])


def test_an_image_of_another_size_is_refused(tmp_path):
    save_sample(tmp_path / "a.json", two_cubes())
    write_image(tmp_path / "a_left.jpg", np.zeros((10, 20, 3), np.uint8))
    with pytest.raises(UserError, match=r"is 20 x 10, but the camera in a\.json is 96 x 64"):
        load_sample(tmp_path / "a.json")


def test_a_huge_image_is_refused_before_it_is_decoded(tmp_path):
    save_sample(tmp_path / "a.json", two_cubes())
    write_image(tmp_path / "a_depth.png", np.zeros((3000, 3000), np.uint16))
    tracemalloc.start()
    with pytest.raises(UserError, match="is 3000 x 3000, but the camera"):
        load_sample(tmp_path / "a.json", ["depth"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5e6


def test_the_last_file_appears_only_after_the_others_are_on_the_disk(tmp_path, monkeypatch):
    listings, sync = [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (sync(file), listings.append(set(contents(tmp_path)))))
    commit_files(tmp_path, {"a.png": b"1", "b.png": b"2", "c.json": b"3"})
    assert [names & {"a.png", "b.png", "c.json"} for names in listings] == [set()] * 3 + [{"a.png", "b.png"}]
    assert contents(tmp_path) == {"a.png": b"1", "b.png": b"2", "c.json": b"3"}


def test_a_commit_that_fails_leaves_nothing(tmp_path):
    (tmp_path / "b.png").mkdir()
    with pytest.raises(IsADirectoryError):
        commit_files(tmp_path, {"a.png": b"1", "b.png": b"2", "c.json": b"3"})
    assert not contents(tmp_path)


def test_real_frames_load_in_metres(shared):
    sample = load_sample(shared / "real/boxes/lmo_000003.json")
    assert sample.left.shape == (480, 640, 3)
    assert 0.9 < np.nanmedian(sample.depth) < 1.4
