import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from typer.testing import CliRunner

import primitivepose as pp
from primitivepose.cli.main import build_app
from primitivepose.evaluation.masks import match_masks
from support.boxes import frame_of, obj

CAMERA = pp.Camera(10, 4, 10.0, 10.0, 4.5, 1.5)
TRUE = [1, 1, 1, 1, 2, 2, 2, 2, 0, 3]
FOUND = [7, 7, 7, 9, 9, 9, 0, 0, 0, 0]  # F-measures of 6 / 7, 4 / 7 and 0.


def sample(row, *objects, depth=None):
    depth = None if depth is None else np.tile(np.float32(depth), (4, 1))
    return pp.Sample(pp.Frame(CAMERA, objects), instances=np.tile(np.uint16(row), (4, 1)), depth=depth)


def test_matching_agrees_with_a_loop_over_all_pairs():
    rng = np.random.default_rng(0)
    for _ in range(20):
        truth, found = (rng.choice(ids, (9, 9)) for ids in ([0, 3, 4, 60000], [0, 1, 5]))
        table = np.array(
            [
                [
                    2 * ((truth == a) & (found == b)).sum() / ((truth == a).sum() + (found == b).sum())
                    for b in (1, 5)
                ]
                for a in (3, 4, 60000)
            ]
        )
        best = table[linear_sum_assignment(table, maximize=True)].sum()
        assert match_masks(truth, found).f_measures.sum() == pytest.approx(best)


def test_only_pixels_with_depth_count_and_three_quarters_is_found():
    scores = pp.evaluate([sample(TRUE)], [sample(FOUND)]).masks
    assert (scores.found, scores.precision, scores.mean_f_measure) == pytest.approx((1 / 3, 1 / 2, 10 / 21))
    holes = [1, 1, 1, 1, 1, 1, np.nan, np.nan, 1, np.nan]
    scores = pp.evaluate([sample(TRUE, depth=holes)], [sample(FOUND)]).masks
    assert (scores.found, scores.true_masks) == (1, 2)
    assert pp.evaluate([sample([1] * 5 + [0] * 5)], [sample([1] * 3 + [0] * 7)]).masks.found == 1


def test_frames_with_masks_and_no_boxes_are_scored_in_text_and_json(tmp_path):
    for name in ("truth/a", "truth/b"):
        pp.save_sample(tmp_path / f"{name}.json", sample(TRUE))
    pp.save_sample(tmp_path / "found/a.json", sample(TRUE, obj(score=0.5)))
    words = ["evaluate", tmp_path / "truth", tmp_path / "found", "--json", tmp_path / "scores.json"]
    text = CliRunner().invoke(build_app("evaluate"), list(map(str, words)), catch_exceptions=False).stdout
    data = json.loads((tmp_path / "scores.json").read_text())
    assert (data["mean_iou"], data["recall50"], data["masks"]["found"]) == (None, None, 0.5)
    assert "3 / 6" in text
    assert "IoU" not in text


def test_a_dropped_prediction_takes_its_mask_along_and_the_cap_counts_true_masks():
    found = sample(TRUE, *(obj(id=id, score=id / 10) for id in (1, 2, 3)))
    assert pp.evaluate([sample(TRUE)], [found], min_score=0.25).masks.found_masks == 1
    assert pp.evaluate([sample(TRUE)], [found], cap=True).masks.found_masks == 3


def test_a_hidden_object_need_not_be_found_and_finding_it_is_no_mistake():
    truth = sample(TRUE, obj(id=1), obj(id=2), obj(id=3, occlusion=0.95))
    for row in (TRUE, [*TRUE[:9], 0]):
        scores = pp.evaluate([truth], [sample(row)]).masks
        assert (scores.found, scores.precision) == (1, 1)


def test_masks_of_a_resized_image_are_scored_at_the_true_size():
    large = sample(TRUE).instances.repeat(2, axis=0).repeat(2, axis=1)
    found = pp.Sample(pp.Frame(CAMERA.resized(20, 8)), instances=large)
    assert pp.evaluate([sample(TRUE)], [found]).masks.mean_f_measure == 1


def test_boxes_in_a_frame_with_only_masks_are_not_false_but_in_an_empty_one_they_are():
    boxed = frame_of(obj(), camera=CAMERA)
    found = [boxed, frame_of(obj(score=2), camera=CAMERA)]
    assert [pp.evaluate([boxed, sample(row)], found).ap50 for row in (TRUE, [0] * 10)] == [1, 0.5]


def test_pointing_at_the_true_masks_earns_nothing(tmp_path):
    frame = pp.save_sample(tmp_path / "truth/a.json", sample(TRUE, obj()))
    borrowed = replace(frame, files={"instances": f"../truth/{frame.files['instances']}"})
    pp.write_frame(tmp_path / "found/a.json", borrowed)
    result = pp.evaluate(tmp_path / "truth", tmp_path / "found")
    assert result.masks is None
    assert "the truth's own" in result.notes[-1]
    for side in ("truth", "found"):
        pp.save_sample(tmp_path / side / "b.json", sample(TRUE, obj()))
    assert pp.evaluate(tmp_path / "truth", tmp_path / "found").masks.found == 0.5


def test_the_real_masks_are_all_counted(shared):
    for folder, count in (("tables", 119), ("bins", 42)):
        scores = pp.evaluate(*[shared / "real/masks" / folder] * 2).masks
        assert (scores.found, scores.true_masks) == (1, count)
