from dataclasses import replace

import numpy as np
import pytest

from primitivepose.dataset.images import write_image
from primitivepose.dataset.outputs import OutputGuard
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.matching import choose_range, match_files, match_pair
from primitivepose.stereo.outputs import check_outputs, write_outputs
from primitivepose.stereo.pair_check import prepare_pair
from primitivepose.stereo.rectification import Rig
from primitivepose.stereo.sgbm import Sgbm
from support.cameras import (
    IDEAL,
    ideal_pair,
    plane_distance,
    raw_pair,
    write_pair,
    write_raw_rig,
    write_video,
)
from support.detect import primitivepose


def read_pair(*files, frame=0):
    pair = match_files(*files, matcher="sgbm", frame=frame).pair
    return pair.left, pair.right


def pair_of(camera=IDEAL, known=True, **scene):
    return prepare_pair(*ideal_pair(camera, **scene), Rig(camera) if known else None)


def test_the_range_is_a_third_of_the_width_unless_the_rig_needs_more():
    assert choose_range(pair_of(known=False)) == choose_range(pair_of()) == (0, 107)
    assert choose_range(pair_of(replace(IDEAL, baseline=0.15))) == (0, 150)
    assert choose_range(pair_of(), nearest=0.5) == (0, 48)
    assert choose_range(pair_of(), nearest=0.01) == (0, 320)
    with pytest.raises(UserError, match="needs the calibration"):
        choose_range(pair_of(known=False), nearest=0.5)


def test_a_scene_nearer_than_the_range_widens_it(caplog):
    result = match_pair(pair_of(), Sgbm(), nearest=2.0)
    assert plane_distance(result.depth, IDEAL) == pytest.approx(0.8, rel=0.01)
    assert "widened from 12" in caplog.text


def test_the_published_network_keeps_its_range_unless_the_scene_or_the_rig_needs_more():
    assert choose_range(pair_of(known=False), native=64) == (0, 64)
    assert choose_range(pair_of(known=False), native=20)[1] > 30
    assert choose_range(pair_of(), native=192) == (0, 192)
    assert choose_range(pair_of(), native=20) == (0, 80)


@pytest.mark.parametrize("doffs", [-10.0, 25.0, 45.0])
def test_depth_is_right_with_principal_points_apart(doffs):
    camera = replace(IDEAL, doffs=doffs)
    assert plane_distance(match_pair(pair_of(camera), Sgbm()).depth, camera) == pytest.approx(0.8, rel=0.01)


def test_negative_disparity_is_found_with_no_camera_and_kept_out_of_a_png(tmp_path):
    result = match_pair(pair_of(replace(IDEAL, doffs=24.0), known=False), Sgbm())
    assert np.median(result.disparity[10]) == pytest.approx(30 * (0.8 - 0.6 * 109.5 / 300) - 24, abs=0.3)
    with pytest.raises(UserError, match="PNG cannot hold"):
        write_outputs(result, {"disparity": tmp_path / "a.png"}, OutputGuard("stereo"))


def test_a_sensors_depth_file_is_kept_and_our_own_is_replaced(tmp_path):
    result, guard = match_pair(pair_of(), Sgbm()), OutputGuard("stereo")
    write_image(tmp_path / "sensor.png", np.full((240, 320), 800, np.uint16))
    with pytest.raises(UserError, match="did not write"):
        check_outputs({"depth": tmp_path / "sensor.png"}, guard, has_camera=True)
    write_outputs(result, {"depth": tmp_path / "own.png"}, guard)
    check_outputs({"depth": tmp_path / "own.png"}, guard, has_camera=True)


def test_raw_files_give_metric_depth(tmp_path):
    result = match_files(*write_pair(tmp_path, raw_pair()), write_raw_rig(tmp_path / "a.yml"), matcher="sgbm")
    assert plane_distance(result.depth, result.camera) == pytest.approx(0.8, rel=0.01)


def test_every_kind_of_recording_gives_the_same_views(tmp_path):
    first, views = ideal_pair(seed=1), ideal_pair()
    videos = [write_video(tmp_path / f"é{i}.avi", [first[i], views[i]]) for i in (0, 1)]
    for read in (
        read_pair(*write_pair(tmp_path, [np.hstack(views)], ["both.png"])),
        read_pair(*write_pair(tmp_path, [view.astype(np.uint16) * 257 for view in views])),
        read_pair(*videos, frame=1),
        read_pair(write_video(tmp_path / "both.mkv", [np.hstack(first), np.hstack(views)]), frame=1),
    ):
        assert np.array_equal(read, views)
    with pytest.raises(UserError, match="has 2 frames"):
        read_pair(*videos, frame=2)
    with pytest.raises(UserError, match="not two views side by side"):
        read_pair(videos[0])


@pytest.mark.parametrize(("name", "message"), [("a.mp4", "not a video"), ("a.svo2", "ZED SDK")])
def test_an_unreadable_video_gives_only_our_message(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"no video")
    said = primitivepose(f"stereo {name} --matcher sgbm --out d.npy", tmp_path).stderr
    assert message in said and said.count("\n") == 1
