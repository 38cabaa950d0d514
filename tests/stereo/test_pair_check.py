from dataclasses import replace

import cv2
import numpy as np
import pytest

from primitivepose.dataset.images import read_image
from primitivepose.generator.engines import open_engine
from primitivepose.generator.pipeline import make_sample
from primitivepose.generator.preset import load_preset
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.keypoints import match_features
from primitivepose.stereo.pair_check import describe, measure_alignment, prepare_pair
from primitivepose.stereo.rectification import Rig
from primitivepose.stereo.rig import load_rig
from support.cameras import (
    D1,
    D2,
    IDEAL,
    K1,
    K2,
    SIZE,
    ideal_pair,
    opencv_rectification,
    raw_pair,
    write_raw_rig,
)

LEFT, RIGHT = ideal_pair()
SCENES = ["Adirondack", "Jadeplant", "Motorcycle", "Piano", "Playtable", "Teddy"]


@pytest.fixture
def rig(tmp_path):
    return load_rig(write_raw_rig(tmp_path / "rig.yml"))


def moved(image, down=0.0, degrees=0.0):
    matrix = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), degrees, 1)
    matrix[1, 2] += down
    return cv2.warpAffine(image, matrix, image.shape[1::-1], borderMode=cv2.BORDER_REFLECT)


def assert_passes_and_its_faults_do_not(left, right, rig=None):
    assert prepare_pair(left, right, rig).alignment.lines_up
    with pytest.raises(UserError, match="swapped"):
        prepare_pair(right, left, rig)
    with pytest.raises(UserError, match="not rectified"):
        prepare_pair(left, moved(right, down=6), rig)


@pytest.mark.parametrize("name", [*(f"middlebury/{scene}" for scene in SCENES), "zed2i"])
def test_real_pairs_pass_and_their_faults_do_not(shared, name):
    folder = shared / "real" / name
    files = (
        ("left.png", "right.png", "camera.json") if name == "zed2i" else ("im0.png", "im1.png", "calib.txt")
    )
    assert_passes_and_its_faults_do_not(
        read_image(folder / files[0]), read_image(folder / files[1]), load_rig(folder / files[2])
    )


@pytest.mark.parametrize("preset", ["tabletop", "household"])
def test_generated_pairs_pass_and_their_faults_do_not(preset):
    for index in range(3):
        sample = make_sample(load_preset(preset), 0, index, open_engine("raycast", None))
        assert_passes_and_its_faults_do_not(sample.left, sample.right)


@pytest.mark.parametrize(
    ("right", "message"),
    [
        (moved(RIGHT, degrees=2), "not rectified"),
        (moved(RIGHT, down=40), "40.0 px apart"),
        (RIGHT[::-1].copy(), "nothing in common"),
        (LEFT, "same image"),
        (RIGHT[1:], "320x240 and 320x239"),
    ],
    ids=range(5),
)
def test_what_is_no_rectified_pair_is_refused(right, message):
    with pytest.raises(UserError, match=message):
        prepare_pair(LEFT, right)


def test_a_vertical_rig_is_told_that_it_is_one():
    with pytest.raises(UserError, match="one above the other"):
        prepare_pair(*(np.ascontiguousarray(view.swapaxes(0, 1)) for view in (LEFT, RIGHT)))


@pytest.mark.parametrize("check", [True, False])
@pytest.mark.parametrize(("down", "degrees"), [(2, 0), (-3, 0), (0.8, 0), (0, 0.6), (1.5, -0.5)])
def test_a_small_drift_is_taken_out_of_the_right_view(down, degrees, check, caplog):
    pair = prepare_pair(LEFT, moved(RIGHT, down, degrees), IDEAL, check=check)
    assert pair.left is LEFT and pair.alignment.row_error < 0.1
    assert np.median(np.abs(match_features(RIGHT, pair.right).flow), axis=0).max() < 0.1
    describe(pair, None)
    assert "the right view is moved" in caplog.text


def test_the_rows_that_a_drifted_right_view_lacks_are_repeated_in_the_left_one_for_matching():
    left, _ = prepare_pair(LEFT, moved(RIGHT, down=2)).views_to_match()
    assert np.array_equal(left[:-2], LEFT[:-2]) and (left[-2:] == LEFT[-3]).all()


def test_a_pair_that_lines_up_is_left_as_it_is():
    assert prepare_pair(LEFT, RIGHT).right is RIGHT


def test_a_drift_since_the_calibration_of_raw_views_is_corrected(rig):
    left, right = raw_pair()
    pair = prepare_pair(left, moved(right, down=2), rig)
    assert pair.was_raw and pair.drift.offset == pytest.approx(2, abs=0.2) and pair.alignment.row_error < 0.2


def test_drifted_views_that_may_be_rectified_already_need_the_users_word(rig):
    left, right = rig.rectify(*raw_pair())
    with pytest.raises(UserError, match="whether the images are raw"):
        prepare_pair(left, moved(right, down=2), rig)
    assert prepare_pair(left, moved(right, down=2), rig, rectified=True).drift is not None


@pytest.mark.parametrize(
    "name", ["d3roma_0000", "simsense_1", "zed_desk", "zed_shelf_113813", "zed_shelf_114156"]
)
def test_real_pairs_line_up_once_their_drift_is_corrected(shared, name):
    folder = shared / "real" / "pairs"
    views = (read_image(folder / f"{name}_{side}.jpg") for side in ("left", "right"))
    pair = prepare_pair(*views, folder / f"{name}.json")
    assert (pair.drift is not None) == ("shelf" in name)
    assert measure_alignment(pair.left, pair.right).row_error < pair.alignment.tolerance / 2


def test_the_check_can_be_turned_off():
    assert prepare_pair(RIGHT, LEFT, check=False).left is RIGHT


def test_plain_and_repeating_scenes_raise_no_alarm():
    rng = np.random.default_rng(0)
    tiles = np.tile(cv2.GaussianBlur(LEFT[:24, :32], (0, 0), 1), (10, 11, 1))
    for scene in (np.full_like(tiles, 100), tiles):
        views = [scene[:, shift : shift + 320] + rng.normal(0, 3, (240, 320, 3)) for shift in (0, 21)]
        assert (
            prepare_pair(*(view.clip(0, 255).astype(np.uint8) for view in views)).alignment.row_error is None
        )


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (15, 15)])
def test_tiny_images_pass_unchecked(shape):
    views = np.random.default_rng(0).integers(0, 255, (2, *shape, 3), dtype=np.uint8)
    assert prepare_pair(*views).alignment.row_error is None


def test_a_converged_rig_with_only_negative_disparities_is_not_called_swapped():
    camera = replace(IDEAL, doffs=45.0)
    assert prepare_pair(*ideal_pair(camera), Rig(camera)).alignment.disparities.max() < 0


def test_a_rectified_pair_is_not_rectified_twice(rig):
    once = prepare_pair(*raw_pair(), rig)
    twice = prepare_pair(once.left, once.right, rig)
    assert once.was_raw and not twice.was_raw
    assert twice.left is once.left and twice.camera == once.camera


def test_a_pair_rectified_elsewhere_gets_the_camera_that_it_was_rectified_to(tmp_path):
    r1, r2, p1, p2, _ = opencv_rectification(alpha=1)
    rig = load_rig(write_raw_rig(tmp_path / "rig.yml", R1=r1, R2=r2, P1=p1, P2=p2))
    wide = [
        cv2.remap(view, *cv2.initUndistortRectifyMap(*eye, SIZE, cv2.CV_32F), cv2.INTER_LINEAR)
        for view, eye in zip(raw_pair(), [(K1, D1, r1, p1), (K2, D2, r2, p2)], strict=True)
    ]
    assert prepare_pair(*wide, rig).camera.fx == pytest.approx(p1[0, 0])
    assert prepare_pair(*rig.rectify(*raw_pair()), rig).camera == rig.camera
    with pytest.raises(UserError, match="does not say to which focal length"):
        prepare_pair(*wide, replace(rig, stated=None))


def test_the_camera_of_rectified_views_is_not_guessed_where_programs_differ(rig):
    zoomed = replace(rig, camera=replace(rig.camera, fx=330.0, fy=330.0))
    views = zoomed.rectify(*raw_pair())
    with pytest.raises(UserError, match="does not say to which focal length"):
        prepare_pair(*views, zoomed)
    assert prepare_pair(*views, zoomed, rectified=True).camera == zoomed.camera


def test_faults_of_raw_pairs_are_named(rig):
    left, right = raw_pair()
    with pytest.raises(UserError, match="swapped"):
        prepare_pair(right, left, rig)
    with pytest.raises(UserError, match="swapped"):
        prepare_pair(*rig.rectify(left, right)[::-1], rig)
    with pytest.raises(UserError, match="does not fit"):
        prepare_pair(left, moved(right, down=8), rig)
    with pytest.raises(UserError, match="not rectified"):
        prepare_pair(left, right)
    with pytest.raises(UserError, match="calibration is for images of 320x240"):
        prepare_pair(left[1:], right[1:], rig)
