"""What a robot needs to pick: masks, points, the support, its own frame, any roll, and prompts."""

import json
import logging
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from scipy.spatial.transform import Rotation

import primitivepose as pp
from primitivepose.cli.main import build_app
from primitivepose.detector.checkpoints import FIRST_FORMAT, SHIPPED, read_model
from primitivepose.detector.voting.inference import detecting
from primitivepose.generator.labels import label_scene
from primitivepose.generator.preset import load_preset
from primitivepose.generator.sampling import sample_scene
from primitivepose.geometry.support import Support
from primitivepose.geometry.transforms import invert
from primitivepose.learning.weights import write_weights
from support.rolling import QUARTER, rolled


@pytest.fixture(scope="module")
def detector():
    return pp.Detector(device="cpu")


@pytest.fixture(scope="module")
def truth():
    return label_scene(sample_scene(load_preset("tabletop"), 5, 0))


@pytest.fixture(scope="module")
def found(detector, truth):
    return segment(detector, truth)


def segment(detector, sample, **hints):
    return detector.segment(depth=sample.depth, camera=sample.frame.camera, **hints)


def plainly_visible(truth):
    return [obj for obj in truth.frame.objects if obj.occlusion < 0.2 and obj.truncation < 0.05]


def test_masks_points_and_the_support_are_those_of_the_scene(truth, found):
    assert pp.evaluate([truth], [found]).masks.found > 0.75
    for obj in found.objects:
        local = (found.points(obj) - obj.translation) @ obj.rotation
        assert (np.abs(local) < obj.size / 2 + 0.01).all(1).mean() > 0.8
    table = Support.of(truth.frame.world_to_camera)
    np.testing.assert_allclose(found.support.normal, table.normal, atol=0.005)
    assert found.support.distance == pytest.approx(table.distance, abs=0.003)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_quarter_turn_of_the_camera_changes_nothing(detector, truth, found, turns):
    turned = segment(detector, rolled(truth, turns))
    back = [obj.transformed(np.linalg.matrix_power(QUARTER, 4 - turns)) for obj in turned.objects]
    sure = [obj for obj in found.objects if obj.score > 0.6]
    assert np.median([max(pp.box_iou(obj, other, obj.symmetry) for other in back) for obj in sure]) > 0.9
    assert ((np.rot90(turned.instances, -turns) > 0) == (found.instances > 0)).mean() > 0.995


def test_a_pose_in_any_form_gives_the_boxes_in_the_base_frame(detector, truth):
    matrix = invert(truth.frame.world_to_camera)
    position, quaternion = matrix[:3, 3], Rotation.from_matrix(matrix[:3, :3]).as_quat()
    for pose in (matrix, (position, quaternion), [*position, *quaternion]):
        found = segment(detector, truth, pose=pose)
        np.testing.assert_allclose(found.frame.world_to_camera, truth.frame.world_to_camera, atol=1e-9)
    best, box = found.objects[0], found.world_objects[0]
    assert abs(box.corners()[:, 2].min()) < 0.01 and found.world_points(best)[:, 2].min() > -0.005
    position, quaternion = found.world_pose(best)
    np.testing.assert_allclose(Rotation.from_quat(quaternion).as_matrix(), box.rotation, atol=1e-9)
    np.testing.assert_allclose(position, box.translation)


def test_a_workspace_and_an_ignore_mask_keep_objects_and_their_pixels_out(detector, truth, found):
    pose = invert(truth.frame.world_to_camera)
    everywhere = segment(detector, truth, pose=pose).world_objects
    middle = np.median([obj.translation[0] for obj in everywhere]) + 1e-4
    half = segment(detector, truth, pose=pose, workspace=[(middle, -9, -1), (9, 9, 1)])
    assert len(half.objects) == sum(obj.translation[0] > middle for obj in everywhere)
    assert np.unique(half.instances).tolist() == [0, *(obj.id for obj in half.objects)]

    best = found.objects[0]
    rest = segment(detector, truth, ignore=found.mask(best))
    assert not rest.instances[found.mask(best)].any()
    assert max(pp.box_iou(best, obj) for obj in rest.objects) < 0.25


def test_each_kind_of_prompt_gives_that_object(detector, truth, found):
    ious = []
    for obj in plainly_visible(truth)[:4]:
        mask = truth.instances == obj.id
        rows, columns = np.nonzero(mask)
        for prompt in ({"mask": mask}, {"box": obj.bbox}, {"pixel": (columns.mean(), rows.mean())}):
            (box,) = detector.locate(found, **prompt).objects
            ious.append(pp.box_iou(obj, box, obj.symmetry))
    assert min(ious) > 0.4 and np.mean(ious) > 0.65


def test_a_mask_of_two_objects_gives_one_box_that_holds_its_points(detector, truth, found):
    one = detector.locate(
        found, mask=np.isin(truth.instances, [obj.id for obj in plainly_visible(truth)[:2]])
    )
    (box,) = one.objects
    assert (np.abs((one.points(box) - box.translation) @ box.rotation) <= box.size / 2).all(1).mean() > 0.9


@pytest.mark.parametrize(
    ("hints", "message"),
    [
        ({"pose": np.eye(3)}, "4 x 4"),
        ({"pose": np.eye(4) + np.eye(4, k=-3)}, "ends in 0, 0, 0, 1"),
        ({"pose": np.diag([1, 1, -1, 1])}, "rotation"),
        ({"pose": [0, 0, 0, 1, 0.4, 0.1, 0.6]}, "length of 1"),
        ({"workspace": [0, 1, 0, 1, 0, 1]}, "lowest x, y and z"),
        ({"ignore": np.zeros((10, 10))}, "must be \\(512, 896\\)"),
        ({"ignore": np.full((512, 896), 0.3)}, "threshold"),
    ],
)
def test_a_wrong_hint_is_named(detector, truth, hints, message):
    with pytest.raises(pp.UserError, match=message):
        segment(detector, truth, **hints)


@pytest.mark.parametrize(
    ("prompt", "message"),
    [({}, "exactly one"), ({"pixel": (2000, 5)}, "no pixel with depth"), ({"box": (1, 2, 3)}, "4 finite")],
)
def test_a_wrong_prompt_is_named(detector, found, prompt, message):
    with pytest.raises(pp.UserError, match=message):
        detector.locate(found, **prompt)


def test_the_command_writes_masks_the_support_and_boxes_in_the_base_frame(tmp_path, truth):
    frame = replace(truth.frame, world_to_camera=None, stamp=2.5, scene="bin", extra={"mine": 1})
    pp.save_sample(tmp_path / "in.json", replace(truth, frame=frame))
    pose = str(invert(truth.frame.world_to_camera).tolist())
    words = ["detect", tmp_path / "in.json", "--out", tmp_path / "out.json", "--pose", pose]
    build_app("detect")([*map(str, words), "--workspace", "-9,-9,-1,9,9,1"], standalone_mode=False)
    written = pp.load_sample(tmp_path / "out.json")
    assert (written.frame.stamp, written.frame.scene, written.frame.extra["mine"]) == (2.5, "bin", 1)
    assert pp.evaluate([truth], [written]).masks.found > 0.75 and written.frame.support
    boxes = json.loads((tmp_path / "out.json").read_text())["world_boxes"]
    assert [box["id"] for box in boxes] == [obj.id for obj in written.frame.objects]
    assert all(0 < box["position"][2] < 0.3 for box in boxes)


def test_labels_and_masks_are_drawn_in_their_places_on_an_image_of_another_size(found):
    def inked(scale):
        drawn = pp.draw_detections(
            np.zeros((512 // scale, 896 // scale, 3), np.uint8), found.frame, found.instances
        )
        rows, columns = np.nonzero(drawn.any(2))
        return scale * np.array([columns.min(), columns.max(), rows.max()])

    np.testing.assert_allclose(inked(2), inked(1), atol=30)


def test_reaching_the_limit_of_boxes_is_said(detector, truth, monkeypatch, caplog):
    monkeypatch.setattr(detecting, "MAX_BOXES", 3)
    with caplog.at_level(logging.WARNING):
        assert len(segment(detector, truth).objects) <= 3
    assert "more than 3 objects" in caplog.text


def test_weights_of_the_first_format_open_whole_and_give_masks(tmp_path, truth):
    later = ("support_network.", "mask_head.")
    first = {
        key: value for key, value in safetensors.torch.load_file(SHIPPED).items() if not key.startswith(later)
    }
    write_weights(tmp_path / "first.safetensors", FIRST_FORMAT, first, model='{"preset": "default"}')
    opened = read_model(tmp_path / "first.safetensors").state_dict()
    assert all(torch.equal(opened[key], value.to(opened[key].dtype)) for key, value in first.items())
    result = pp.evaluate([truth], [segment(pp.Detector(tmp_path / "first.safetensors"), truth)])
    assert result.mean_iou > 0.6 and result.masks.found > 0.75
