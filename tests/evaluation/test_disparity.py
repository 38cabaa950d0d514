from dataclasses import astuple, replace

import numpy as np
import pytest

from primitivepose.dataset.frame import read_frame, write_frame
from primitivepose.dataset.images import write_image, write_scaled
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import save_sample
from primitivepose.evaluation import evaluate
from primitivepose.evaluation.disparity import evaluate_disparity, score_disparities
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.errors import UserError
from support.boxes import frame_of, obj

TRUE = np.array([[10, 10, 10, 10, 10, np.nan]], np.float32)
FOUND = np.array([[10.5, 8.5, 12.5, 13.5, np.nan, 50]], np.float32)
FIGURES = (0.8, 2, 0.8, 0.6, 0.4)


@pytest.fixture
def folder(tmp_path):
    camera = Camera(6, 1, 120, 120, 3, 0, baseline=0.1, doffs=2)
    sample = Sample(frame_of(obj(), camera=camera), disparity=FOUND, depth=camera.disparity_to_depth(TRUE))
    for at in range(4):
        save_sample(tmp_path / "set" / f"{at}.json", sample)
    return tmp_path / "set"


def test_a_pixel_without_a_prediction_is_bad_and_one_without_truth_is_left_out():
    assert astuple(score_disparities([(TRUE, FOUND)])) == pytest.approx((1, 5, *FIGURES, 0))


def test_frames_disparities_are_scored_against_the_true_depth(folder):
    assert astuple(evaluate(folder, folder).stereo) == pytest.approx((4, 20, *FIGURES, 0), abs=1e-3)
    some = evaluate(folder, folder, stereo_frames=2)
    assert some.stereo.frames == 2
    assert "2 of 4 frames; `stereo_frames=4`" in some.notes[-1]
    assert evaluate(folder, folder, stereo_frames=0).stereo is None


def test_frames_copied_without_their_images_still_have_their_boxes_scored(folder, tmp_path):
    for file in folder.glob("*.json"):
        (tmp_path / "copy").mkdir(exist_ok=True)
        (tmp_path / "copy" / file.name).write_bytes(file.read_bytes())
    result = evaluate(folder, tmp_path / "copy")
    assert (result.mean_iou, result.stereo) == (pytest.approx(1), None)
    assert "Stereo is not scored" in result.notes[-1]


def test_in_a_folder_of_maps_a_missing_one_is_all_bad(folder, tmp_path):
    for name in ("0.pfm", "1.npy", "2_disparity.png"):
        write_scaled(tmp_path / "maps" / name, TRUE, 1 / 16)
    scores = evaluate_disparity(folder, tmp_path / "maps")
    assert (scores.bad1, scores.missing_maps) == (0.25, 1)
    with pytest.raises(UserError, match="no map named as a frame"):
        evaluate_disparity(folder, tmp_path)


def test_two_maps_are_scored_where_the_mask_is_white(tmp_path):
    true, found, mask = (tmp_path / name for name in ("true.pfm", "found.npy", "mask.png"))
    write_scaled(true, TRUE, 1)
    write_scaled(found, FOUND, 1)
    write_image(mask, np.array([[255, 255, 128, 0, 0, 255]], np.uint8))
    assert astuple(evaluate_disparity(true, found, mask=mask)) == (1, 2, 1, 1, 0.5, 0, 0, 0)
    write_scaled(found, FOUND[:, :3], 1)
    with pytest.raises(UserError, match=r"found\.npy is 3 x 1, and the true map 6 x 1"):
        evaluate_disparity(true, found)


def test_a_set_s_stored_disparity_is_not_credited_to_predictions_that_point_at_it(folder, tmp_path):
    frame = read_frame(folder / "0.json")
    files = {kind: f"../set/{name}" for kind, name in frame.files.items()}
    write_frame(tmp_path / "found/0.json", replace(frame, files=files))
    assert evaluate(folder, tmp_path / "found").stereo is None


def test_a_given_scale_is_only_for_the_png_that_carries_none(tmp_path):
    write_image(tmp_path / "kitti.png", np.full((2, 2), 2560, np.uint16))
    write_scaled(tmp_path / "ours.png", np.full((2, 2), 10.5), 1 / 16)
    assert (
        evaluate_disparity(tmp_path / "kitti.png", tmp_path / "ours.png", scale=1 / 256).end_point_error
        == 0.5
    )


@pytest.mark.parametrize(
    ("values", "scale", "cause"),
    [
        (np.int16([[160, 176, 192]]), None, "`disparity_scale=`"),
        (np.float32([[160, 176, 192]]), 1 / 16, "hold floats"),
        (np.float32([[-10, -11, -12]]), None, "negate it"),
    ],
)
def test_a_map_that_is_not_in_pixels_is_refused(tmp_path, values, scale, cause):
    np.save(tmp_path / "true.npy", np.float32([[10, 11, 12]]))
    np.save(tmp_path / "found.npy", values)
    with pytest.raises(UserError, match=cause):
        evaluate_disparity(tmp_path / "true.npy", tmp_path / "found.npy", scale=scale)
