import numpy as np
import pytest

from primitivepose.generator.preset import load_preset
from primitivepose.generator.sampling import sample_scene, sample_views
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import invert
from support.scenes import assert_in_range, extended, fingerprint, labelled


@pytest.mark.parametrize("path", ["scattered", "handheld"])
@pytest.mark.parametrize("name", ["tabletop", "paper", "desk", "tote", "shelf", "cell"])
def test_views_show_the_scenes_objects_from_other_poses_within_the_range(name, path):
    preset = load_preset(name)
    single, views = sample_scene(preset, 0, 1), sample_views(preset, 0, 1, 5, path)
    count = len(labelled(single))
    assert np.array_equal(views[0].world_to_camera, single.world_to_camera)
    assert len({view.world_to_camera.tobytes() for view in views}) == 5
    for view in views[1::3]:
        assert (view.camera, view.lights) == (single.camera, views[0].lights)
        assert [body[:2] + body[3:] for body in fingerprint(view)[2][:count]] == [
            body[:2] + body[3:] for body in fingerprint(single)[2][:count]
        ]
        assert assert_in_range(view, closed=name != "paper") > 0.2


@pytest.mark.parametrize("name", ["tabletop", "shelf"])
def test_a_hand_held_path_is_smooth_and_goes_somewhere(name):
    views = sample_views(load_preset(name), 0, 0, 200, "handheld")
    poses = np.array([invert(view.world_to_camera) for view in views])
    velocity = 30 * np.diff(poses[:, :3, 3], axis=0)
    assert 0.08 < np.linalg.norm(velocity, axis=1).mean() < 0.35
    assert np.linalg.norm(30 * np.diff(velocity, axis=0), axis=1).max() < 2
    assert np.abs(np.diff(poses[:, :3, :3], axis=0)).max() < np.radians(3)


def test_the_fingers_of_the_cameras_gripper_move_with_it():
    preset = extended(
        "tote",
        room={"distractors": 1, "distractor_kinds": "fingers"},
        objects={"count": 2},
        view={"distance": 1},
    )
    centres = [
        [
            body.obj.transformed(view.world_to_camera).translation
            for body in view.bodies
            if body.obj.name == "fingers"
        ]
        for view in sample_views(preset, 0, 0, 3)
    ]
    assert len(centres[0]) >= 2
    np.testing.assert_allclose(centres[1:], [centres[0]] * 2, atol=1e-9)


def test_an_unknown_path_is_refused():
    with pytest.raises(UserError, match="scattered or handheld"):
        sample_views(load_preset("tabletop"), 0, 0, 2, "spiral")
