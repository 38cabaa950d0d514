from dataclasses import replace

import numpy as np
import pytest

from primitivepose.evaluation import evaluate
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.transforms import axis_rotation
from support.boxes import PERMUTATIONS, frame_of, obj, renamed

SIZE = (0.1, 0.1, 0.1)


def rotated(axis, degrees):
    return axis_rotation(axis, np.radians(degrees))


@pytest.mark.parametrize(
    ("shape", "symmetry", "rotation", "written", "modulo"),
    [
        ("cuboid", "box", rotated(2, 12), 12, 12),
        ("cuboid", "box", rotated(2, 93), 93, 3),
        ("cylinder", "revolution", rotated(2, 50), 50, 0),
        ("cylinder", "revolution", rotated(0, 173), 173, 7),
        ("cylinder", "revolution", rotated(0, 90), 90, 90),
        ("composite", "revolution", rotated(0, 173), 173, 173),
        ("sphere", "sphere", rotated(0, 45), 45, 0),
        ("mesh", "none", rotated(2, 180), 180, 180),
    ],
)
def test_rotation_errors_as_written_and_modulo_symmetry(shape, symmetry, rotation, written, modulo):
    true = obj(size=SIZE, shape=shape, symmetry=symmetry)
    result = evaluate(frame_of(true), frame_of(replace(true, rotation=rotation)))
    errors = result.truth.written_error[0], result.truth.symmetric_error[0]
    assert errors == pytest.approx((written, modulo), abs=1e-5)
    split = result.table_one["all"]
    assert split.rotation_recall == {limit: written < limit for limit in (2, 5, 10, 15, 25, 40)}
    assert split.rotation_recall_symmetric == {limit: modulo < limit for limit in (2, 5, 10, 15, 25, 40)}


def test_a_plain_box_round_a_cylinder_may_name_any_axis_z():
    box = obj(size=(0.1, 0.1, 0.3), rotation=rotated(2, 20))
    truth = [frame_of(obj(size=box.size, shape="cylinder"))] * 24
    result = evaluate(truth, [frame_of(renamed(box, permutation)) for permutation in PERMUTATIONS])
    assert result.truth.symmetric_error == pytest.approx(0, abs=1e-5)
    assert (result.mean_iou, result.errors["size"]["mean"]) == pytest.approx((1, 0))


def test_a_box_at_the_wrong_depth_is_matched_in_the_image_and_forgiven_by_the_tolerance():
    result = evaluate(frame_of(obj(0.2, size=SIZE)), frame_of(obj(0.23, z=1.15, size=SIZE)))
    split = result.table_one["all"]
    assert (result.mean_iou, split.rotation_recall[2]) == (0, 1)
    assert split.iou[4] == 0 < split.iou[8] < split.iou[12] < split.iou[16] == pytest.approx(1)


def test_stated_2d_boxes_are_used_if_both_have_one_whatever_the_images_size():
    def recall(found, **more):
        truth = frame_of(obj(bbox=(100, 100, 119, 119)))
        return evaluate(truth, frame_of(found, **more)).table_one["all"].rotation_recall[2]

    assert recall(obj(0.5, bbox=(50, 50, 59, 59)), camera=ZED2.resized(448, 256)) == 1
    assert recall(obj(bbox=(110, 100, 129, 119))) == 0
    assert (recall(obj()), recall(obj(0.5))) == (1, 0)


def test_objects_over_nine_tenths_hidden_leave_the_table_even_if_the_headlines_count_them():
    truth = frame_of(obj(0, occlusion=0.9), obj(1, occlusion=0.91), obj(2))
    result = evaluate(truth, frame_of(obj(0), obj(2)), min_visible=0)
    assert (result.table_one["all"].boxes, result.table_one["all"].iou[0]) == (2, pytest.approx(1))
    assert result.mean_iou == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("shape", "rotation", "modulo"),
    [
        ("cuboid", rotated(2, 93), 3),
        ("cylinder", rotated(0, 95) @ rotated(2, 40), 5),
        ("sphere", rotated(0, 45), 0),
    ],
)
def test_a_primitive_round_a_mug_has_the_least_angle_over_its_own_symmetries(shape, rotation, modulo):
    result = evaluate(
        frame_of(obj(size=SIZE, shape="mesh")), frame_of(obj(size=SIZE, shape=shape, rotation=rotation))
    )
    assert result.truth.rotation_error[0] == pytest.approx(modulo)
    assert result.truth.written_error[0] > 44


def test_frames_are_split_in_thirds_by_size_unless_their_folders_say():
    big, little = obj(size=(0.3, 0.3, 0.3)), obj(1, size=SIZE)
    truth = [frame_of(big, little), frame_of(little), frame_of(big)] * 2
    found = [frame_of(big)] * 6
    table = evaluate(truth, found).table_one
    assert {name: split.iou[0] for name, split in table.items()} == pytest.approx(
        {"all": 0.5, "large": 1, "mixed": 0.5, "small": 0}
    )
    table = evaluate({f"Small/{at}": frame for at, frame in enumerate(truth)}, found).table_one
    assert [split.frames for split in table.values()] == [6, 0, 0, 6]
