from dataclasses import replace

import numpy as np
import pytest

from primitivepose.geometry.transforms import orbit, rigid
from primitivepose.tracking.recording import TrackedRecording
from primitivepose.tracking.scene import SceneTracker
from primitivepose.tracking.tracks import MAX_SIGHTINGS
from support.walks import BALL, BOX, CAN, OBJECTS, id_of, looking, shifted, standing, view

POSE = looking()
STILL = view(POSE)
WITHOUT_BOX = view(POSE, (CAN, BALL))


def live(samples):
    return list(map(SceneTracker().update, samples))


def recorded(samples):
    recording = TrackedRecording()
    for sample in samples:
        recording.add(sample)
    results = [sample for _, sample in recording.replay(samples.__getitem__)][::-1]
    return results, recording.listing([str(at) for at in range(len(samples))])


def with_hindsight(samples):
    return recorded(samples)[0]


both_ways = pytest.mark.parametrize("track", [live, with_hindsight])


@both_ways
def test_an_object_keeps_its_id_and_its_mask_behind_another_and_after_leaving_the_view(track):
    screen = standing(0, "cuboid", (0.22, 0.01, 0.22), -0.13, -0.12)
    hidden, away = view(POSE, (*OBJECTS, screen)), view(looking(target=(1, 0, 0)))
    results = track([STILL] * 2 + [hidden] * 4 + [away] * 4 + [view(looking(150))])
    first, covered, last = results[1], results[5], results[-1]
    assert [id_of(obj, first) for obj in OBJECTS] == [id_of(obj, last) for obj in OBJECTS]
    assert {id_of(obj, last) for obj in OBJECTS} == {1, 2, 3} and results[9].frame.objects == ()
    occlusions = {obj.id: obj.occlusion for obj in covered.frame.objects}
    assert [occlusions[id_of(obj, first)] for obj in OBJECTS] == pytest.approx([1, 0, 0], abs=0.05)
    for obj in last.frame.objects:
        x, y = last.frame.camera.project(obj.translation).astype(int)
        assert last.instances[y, x] == obj.id


@both_ways
def test_a_false_box_in_one_frame_never_becomes_an_object(track):
    ghost = standing(9, "cuboid", (0.06, 0.06, 0.01), -0.1, -0.15)
    results = track([STILL, STILL, view(POSE, detected=(*OBJECTS, ghost)), STILL, STILL])
    assert [len(one.frame.objects) for one in results[1:]] == [3] * 4


@both_ways
@pytest.mark.parametrize("step", [0.004, 0.03, 0.15])
def test_a_moved_object_is_followed(track, step):
    places = [0] * 3 + [*np.arange(step, min(15 * step, 0.15) + 1e-6, step)]
    path = [shifted(BOX, 0, y) for y in places + places[-1:] * 2]
    results = track([view(POSE, (box, CAN, BALL)) for box in path])
    ids = {id_of(box, one) for box, one in zip(path[1:], results[1:], strict=True)}
    assert len(ids) == 1 and None not in ids
    assert {len(one.frame.objects) for one in results[1:]} == {3}


@both_ways
def test_an_object_that_is_carried_out_of_sight_keeps_its_id_where_it_is_put_down(track):
    moved = shifted(BOX, 0.02, 0.2)
    results = track([STILL] * 3 + [WITHOUT_BOX] * 4 + [view(POSE, (moved, CAN, BALL))] * 2)
    assert id_of(moved, results[-1]) == id_of(BOX, results[2]) is not None
    assert len(results[5].frame.objects) == 2


@both_ways
def test_another_object_in_the_same_place_gets_an_id_of_its_own(track):
    tall = standing(4, "cuboid", (0.14, 0.1, 0.16), -0.13, 0, 0.5)
    results = track([STILL] * 4 + [view(POSE, (tall, CAN, BALL))] * 4)
    assert id_of(tall, results[-1]) == 4 and len(results[-1].frame.objects) == 3


def test_with_hindsight_an_object_is_in_just_the_frames_in_which_it_was_there():
    missed = view(POSE, detected=(CAN, BALL))
    results, listed = recorded([WITHOUT_BOX] * 3 + [missed] * 2 + [STILL] * 3 + [missed] + [WITHOUT_BOX] * 3)
    assert [id_of(BOX, one) for one in results] == [None] * 3 + [3] * 6 + [None] * 3
    assert [(one["id"], one["detections"], one["moved"], one["gone_after"]) for one in listed] == [
        (1, 12, False, None),
        (2, 12, False, None),
        (3, 3, False, "8"),
    ]
    assert recorded([WITHOUT_BOX] * 3 + [STILL] * 3)[1][2]["gone_after"] is None
    assert listed[2]["translation"] == pytest.approx(BOX.translation, abs=0.002)


def test_a_sheet_too_thin_for_depth_ends_when_it_is_no_longer_detected():
    sheet = standing(4, "cuboid", (0.1, 0.07, 0.004), -0.1, -0.15)
    results = live([view(POSE, (*OBJECTS, sheet))] * 5 + [STILL] * 12)
    assert [len(results[at].frame.objects) for at in (4, 7, -1)] == [4, 4, 3]


def test_a_fragment_of_an_object_is_no_second_object():
    half = replace(BOX, id=9, size=BOX.size * (0.5, 1, 1))
    results = live([STILL] * 3 + [view(POSE, detected=(*OBJECTS, half))] * 4)
    assert {obj.id for one in results for obj in one.frame.objects} == {1, 2, 3}


def test_what_is_remembered_does_not_grow_with_passing_false_boxes():
    tracker, rng = SceneTracker(), np.random.default_rng(0)
    for _ in range(130):
        ghost = standing(9, "cuboid", (0.02, 0.02, 0.02), *rng.uniform(-3, 3, 2)).transformed(POSE)
        objects = (*STILL.frame.objects, replace(ghost, score=0.3))
        tracker.step(replace(STILL, left=None, frame=replace(STILL.frame, objects=objects)))
    tracks = tracker.identities.tracks
    assert len(tracker.objects()) == 3 and len(tracks) <= 3 + 101
    assert max(len(track.stay.sightings) for track in tracks) == MAX_SIGHTINGS


def test_an_object_outlasts_a_long_stop_at_a_view_that_the_detector_fails_in():
    results = with_hindsight([STILL] * 5 + [replace(view(looking(40), detected=()), left=None)] * 30)
    assert id_of(BOX, results[-1]) == id_of(BOX, results[0]) is not None


def test_a_slow_object_is_followed_while_the_camera_moves_too():
    path = [shifted(BOX, 0, 0.012 * at) for at in range(14)]
    results = live([view(looking(3 * at), (box, CAN, BALL)) for at, box in enumerate(path)])
    assert {obj.id for one in results for obj in one.frame.objects} == {1, 2, 3}
    (box,) = (obj for obj in results[-1].frame.objects if obj.shape == "cuboid")
    assert box.translation == pytest.approx(path[-1].transformed(looking(39)).translation, abs=0.04)


def test_a_small_error_in_the_pose_moves_no_object():
    here, there = (orbit((0, 0, 0), 1.3, azimuth, np.radians(45)) for azimuth in (0, 0.1))
    off = view(there)
    off = replace(off, frame=replace(off.frame, world_to_camera=rigid(np.eye(3), (0, 0, -0.024)) @ there))
    _, listed = recorded([view(here)] * 3 + [off])
    assert [(one["detections"], one["moved"]) for one in listed] == [(4, False)] * 3


def test_a_live_frame_fits_only_a_few_boxes_and_each_gets_its_turn(monkeypatch):
    fitted = []
    monkeypatch.setattr("primitivepose.tracking.scene.MAX_MEASURED", 1)
    monkeypatch.setattr("primitivepose.tracking.tracks.refine", lambda box, _: fitted.append(box) or box)
    tracker = SceneTracker()
    for count in range(4):
        tracker.update(STILL)
        assert len(fitted) == count
    assert len({tuple(box.translation.round(2)) for box in fitted}) == 3
