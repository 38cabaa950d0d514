import json
import re
from dataclasses import replace

import numpy as np
import pytest

from primitivepose.dataset.frame import frame_to_dict, write_frame
from primitivepose.evaluation import evaluate
from primitivepose.geometry.errors import UserError
from support.boxes import frame_of, obj, write_set

FRAME = frame_of(obj(0), obj(0.3), obj(0.6))


def scaled(frame, factor, fields=("translation", "size")):
    return frame_of(
        *(replace(one, **{key: getattr(one, key) * factor for key in fields}) for one in frame.objects)
    )


@pytest.fixture
def sets(tmp_path):
    return write_set(tmp_path / "truth", [FRAME] * 4), write_set(tmp_path / "found", [FRAME] * 4)


def test_a_frame_without_a_prediction_file_is_missed_and_the_notes_say_so(sets):
    truth, found = sets
    (found / "000002.json").rename(found / "other.json")
    result = evaluate(truth, found)
    assert (result.mean_iou, result.missing) == (pytest.approx(0.75), ("000002",))
    assert "1 of 4 frames, such as 000002" in result.notes[0]
    assert "No true frame for 1" in result.notes[1]
    assert result.frames("000002")[1] is None
    assert result.truth_path("000002") == truth / "000002.json"


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("text", ["", '{"objects": []}'])
def test_a_damaged_file_is_named_and_not_taken_for_a_missing_one(sets, side, text):
    (sets[side] / "000002.json").write_text(text)
    with pytest.raises(UserError, match=re.escape(str(sets[side] / "000002.json"))):
        evaluate(*sets)


def test_two_single_files_pair_up_whatever_their_names_and_a_list_pairs_in_order(sets):
    truth, found = sets
    assert evaluate(truth / "000000.json", found / "000003.json").mean_iou == pytest.approx(1)
    assert evaluate(truth, iter([FRAME, frame_of(), FRAME, FRAME])).frame_iou == pytest.approx([1, 0, 1, 1])
    with pytest.raises(UserError, match="4 true frames and 1 predicted"):
        evaluate(truth, [FRAME])


def test_folders_with_no_names_in_common_are_refused_with_a_name_from_each(sets, tmp_path):
    write_set(tmp_path / "deep" / "run", [FRAME])
    with pytest.raises(UserError, match="no frame names in common, such as '000000' and 'run/000000'"):
        evaluate(sets[0], tmp_path / "deep")


@pytest.mark.parametrize("side", [0, 1])
@pytest.mark.parametrize("field", ["translation", "size"])
def test_one_file_in_millimetres_is_named_with_its_field(sets, side, field):
    path = sets[side] / "000002.json"
    write_frame(path, scaled(FRAME, 1000, [field]))
    with pytest.raises(UserError, match=f"{re.escape(str(path))}: `{field}`.*millimetres"):
        evaluate(*sets)


def test_one_object_in_millimetres_is_named_but_a_wild_guess_is_only_wrong():
    with pytest.raises(UserError, match=r"entry 4 .* millimetres"):
        evaluate(FRAME, frame_of(*FRAME.objects, scaled(FRAME, 1000).objects[0]))
    assert evaluate(FRAME, frame_of(obj(), obj(z=900))).mean_iou == pytest.approx(1 / 3)


@pytest.mark.parametrize("factor", [100, 0.001])
def test_a_set_in_another_unit_is_refused(factor):
    with pytest.raises(UserError, match=r"`(translation|size)`.*metres"):
        evaluate([FRAME] * 3, [scaled(FRAME, factor)] * 3)


def test_cars_far_down_a_street_are_not_taken_for_millimetres():
    street = frame_of(obj(z=70, size=(4.5, 1.8, 1.5)), obj(5, z=120, size=(16, 2.5, 4)))
    assert evaluate(street, street).mean_iou == pytest.approx(1)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("rotation", np.diag([1, 1, -1])),
        ("rotation", np.ones((3, 3))),
        ("translation", [0, np.nan, 1]),
        ("score", np.nan),
    ],
)
def test_a_bad_value_is_named_with_its_frame_and_field_on_disk_and_in_memory(sets, field, value):
    data = frame_to_dict(FRAME)
    data["objects"][1][field] = np.asarray(value).tolist()
    (sets[1] / "000001.json").write_text(json.dumps(data))
    with pytest.raises(UserError, match=rf"found.000001\.json: .*`{field}`"):
        evaluate(*sets)
    with pytest.raises(UserError, match=f"frame 000001 of the predictions: `{field}`"):
        evaluate([FRAME] * 2, [FRAME, frame_of(replace(obj(), **{field: np.asarray(value)}))], cap=True)


def test_a_truth_without_objects_and_a_frame_of_too_many_pairs_are_refused():
    with pytest.raises(UserError, match="no `objects`"):
        evaluate(frame_of(), FRAME)
    crowd = replace(FRAME, objects=(obj(),) * 2001)
    with pytest.raises(UserError, match="over 4,000,000 pairs"):
        evaluate(crowd, crowd)


def test_the_real_frames_match_themselves(shared):
    result = evaluate(shared / "real/boxes", shared / "real/boxes", cap=True)
    assert result.truth.iou == pytest.approx(np.ones(34))


def test_predictions_in_a_folder_inside_the_truths_are_not_taken_for_true_frames(sets):
    inner = write_set(sets[0] / "predicted", [FRAME] * 4)
    write_set(sets[0] / "predicted too", [FRAME])
    assert evaluate(sets[0], inner).missing == ("predicted too/000000",)


def test_swapped_sides_are_refused_but_a_corrected_draft_may_keep_its_scores():
    scored = frame_of(*(replace(one, score=0.5) for one in FRAME.objects))
    with pytest.raises(UserError, match=r"look swapped.*give the truth first"):
        evaluate([scored, frame_of()], [FRAME] * 2)
    draft = replace(scored, extra={"annotation": {"done": False}})
    for truth, found in ((FRAME, scored), (scored, scored), (draft, FRAME)):
        assert evaluate(truth, found).mean_iou == pytest.approx(1)


def test_a_minimum_score_that_drops_every_prediction_is_noted():
    assert evaluate(FRAME, FRAME, min_score=20).notes[-1] == "No prediction reaches the minimum score, 20."
    assert not evaluate(FRAME, frame_of(), min_score=20).notes


def test_another_camera_is_refused_but_a_resized_or_cropped_image_is_not():
    camera = FRAME.camera
    for same in (camera.resized(448, 256), camera.cropped(100, 50, 300, 200)):
        assert evaluate(FRAME, replace(FRAME, camera=same)).mean_iou == pytest.approx(1)
    for change in (
        {"fx": 1.05 * camera.fx, "fy": 1.05 * camera.fy},
        {"cx": camera.cx + 20},
        {"fx": 2000, "width": 1920},
    ):
        other = replace(FRAME, camera=replace(camera, **change))
        with pytest.raises(UserError, match="has another camera"):
            evaluate(FRAME, other)
        assert evaluate(FRAME, other, any_camera=True).mean_iou == pytest.approx(1)


def test_another_baseline_is_refused_but_a_missing_one_is_not():
    true, other, none = (
        replace(FRAME, camera=replace(FRAME.camera, baseline=b)) for b in (0.12, 0.063, None)
    )
    with pytest.raises(UserError, match=r"baseline 0\.063"):
        evaluate(true, other)
    assert evaluate(true, none).mean_iou == pytest.approx(1)
