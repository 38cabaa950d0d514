from dataclasses import replace

import numpy as np
import pytest

from primitivepose.geometry.transforms import axis_rotation, invert, orbit, rigid
from primitivepose.tracking.poses import odometry
from primitivepose.tracking.recording import TrackedRecording
from primitivepose.tracking.scene import SceneTracker
from primitivepose.tracking.snapshot import Snapshot
from support.walks import BOX, CAMERA, OBJECTS, id_of, looking, standing, view


def centre(pose):
    return invert(pose)[:3, 3]


def drift(poses, results):
    """The largest error of a camera's place, taking the first as right."""
    to_true = invert(results[0].frame.world_to_camera) @ poses[0]
    pairs = zip(poses, results, strict=True)
    return max(
        np.linalg.norm(centre(one.frame.world_to_camera @ to_true) - centre(pose)) for pose, one in pairs
    )


@pytest.mark.parametrize(("image", "limit"), [(True, 0.002), (False, 0.006)])
def test_the_path_is_estimated_in_a_world_whose_support_is_z_0(image, limit):
    tracker, poses = SceneTracker(), [looking(3 * at) for at in range(10)]
    samples = [view(pose, posed=False) for pose in poses]
    results = [tracker.update(one if image else replace(one, left=None)) for one in samples]
    assert drift(poses, results) < limit
    assert {one.frame.extra["tracking"] for one in results} == {"estimated"}
    bottoms = [obj.translation[2] - obj.size[2] / 2 for obj in tracker.objects()]
    assert bottoms == pytest.approx([0] * 3, abs=0.003)


def test_a_jump_is_bridged_by_features():
    tracker, poses = SceneTracker(), [looking(0), looking(1), looking(25, (0.1, 0, 0))]
    assert drift(poses, [tracker.update(view(pose, posed=False)) for pose in poses]) < 0.002


def test_a_plain_table_fixes_no_pose_even_with_sensor_noise():
    tracker, rng = SceneTracker(), np.random.default_rng(0)
    for at in range(3):
        sample = view(looking(target=(0.02 * at, 0, 0)), (), posed=False, grain=0)
        left = (sample.left + rng.normal(0, 3, sample.left.shape)).astype(np.uint8)
        noisy = replace(sample, left=left, depth=sample.depth + rng.normal(0, 0.002, sample.depth.shape))
        assert (tracker.update(noisy).frame.world_to_camera is None) == (at > 0)


def test_a_lost_camera_gives_no_pose_and_finds_its_objects_again():
    tracker, poses = SceneTracker(), [looking(0), looking(2), looking(12)]
    before = [tracker.update(view(pose, posed=False)) for pose in poses[:2]]
    others = [standing(at + 1, "cuboid", (0.1, 0.1, 0.2), 0.8 + 0.2 * at, 0.9, at) for at in range(3)]
    elsewhere = view(looking(target=(1, 0.9, 0)), others, posed=False)
    for sample in (elsewhere, replace(elsewhere, depth=elsewhere.depth * np.nan)):
        lost = tracker.update(sample)
        assert (lost.frame.world_to_camera, lost.frame.objects, lost.frame.extra) == (
            None,
            (),
            {"tracking": "lost"},
        )
        assert not lost.instances.any()
    after = tracker.update(view(poses[2], posed=False))
    assert drift(poses, [*before, after]) < 0.002
    assert [id_of(obj, after, poses[2]) for obj in OBJECTS] == [
        id_of(obj, before[1], poses[1]) for obj in OBJECTS
    ]


@pytest.mark.parametrize("given", ["xx--x", "--xx-"])
def test_given_poses_are_kept_and_gaps_are_estimated_in_their_world(given):
    tracker, to_base = SceneTracker(), rigid(axis_rotation(2, 1.0), (0.4, 0.2, 0.7))
    for at, mark in enumerate(given):
        sample, pose = view(looking(3 * at), posed=False), looking(3 * at) @ invert(to_base)
        known = pose if mark == "x" else None
        result = tracker.update(replace(sample, frame=replace(sample.frame, world_to_camera=known)))
        if mark == "x":
            assert result.frame.world_to_camera is pose
        elif "x" in given[:at]:
            assert centre(result.frame.world_to_camera) == pytest.approx(centre(pose), abs=0.002)
    places = np.array([obj.translation for obj in tracker.objects()])
    assert (
        len(places) == 3
        and np.linalg.norm(places - BOX.transformed(to_base).translation, axis=1).min() < 0.003
    )


def test_the_map_keeps_a_limited_number_of_keyframes(monkeypatch):
    monkeypatch.setattr(odometry, "MAX_KEYFRAMES", 3)
    finder = odometry.Odometry()
    for at in range(12):
        sample = view(looking(7 * at))
        pose = finder.locate(Snapshot(CAMERA, sample.depth, sample.left))
    assert len(finder._keyframes) == 3
    assert centre(pose @ looking(0)) == pytest.approx(centre(looking(77)), abs=0.004)


def test_a_projectors_dots_do_not_hide_the_motion():
    tracker, poses = SceneTracker(), [looking(at) for at in range(6)]
    dots = np.kron(np.random.default_rng(0).random((120, 160)) < 0.04, np.full((2, 2), 120))
    samples = [view(pose, posed=False) for pose in poses]
    images = [np.uint8((one.left[..., 1] // 2 + dots)[..., None].repeat(3, 2)) for one in samples]
    results = [tracker.update(replace(one, left=left)) for one, left in zip(samples, images, strict=True)]
    assert drift(poses, results) < 0.004


def test_a_recording_that_starts_on_a_bare_floor_is_tracked_from_a_later_view():
    floor = view(orbit((0, 0, 0), 1.5, 0, 1.4), (), posed=False, grain=0)
    samples = [floor] + [view(looking(at), posed=False) for at in range(7)]
    recording = TrackedRecording()
    for sample in samples:
        recording.add(sample)
    results = [sample for _, sample in recording.replay(samples.__getitem__)][::-1]
    assert [one.frame.extra["tracking"] for one in results] == ["lost"] * 5 + ["estimated"] * 3
    assert (
        drift([looking(at) for at in (4, 5, 6)], results[5:]) < 0.002 and len(results[5].frame.objects) == 3
    )
