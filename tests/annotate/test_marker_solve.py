from dataclasses import replace

import numpy as np
import pytest

from primitivepose.annotate.markers.layout import Layout
from primitivepose.annotate.markers.solve import MarkerView, solve_markers
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import rigid
from support.markers import CAMERA, ideal_detections, marked_scene


def detections_of(scene):
    rng = np.random.default_rng(0)
    return [ideal_detections(scene, index, rng) for index in range(len(scene.world_to_camera))]


def solve(scene, detections, camera=CAMERA):
    views = [MarkerView(f"view {index}", camera, found) for index, found in enumerate(detections)]
    return solve_markers(Layout.model_validate(scene.layout), views)


def assert_accurate(scene, solution):
    frames = [(index, solution.frame(index)) for index in range(len(solution.views))]
    errors = np.concatenate([scene.errors(index, frame) for index, frame in frames if frame])
    assert (errors < (2, 1)).all()


def nudged(scene, ids):
    """The scene with some markers 2 cm further along the table."""
    shift = rigid(np.eye(3), (0.02, 0, 0))
    markers = {id: (side, shift @ pose if id in ids else pose) for id, (side, pose) in scene.markers.items()}
    return replace(scene, markers=markers)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("faces", [("top",), ("top", "front", "left")])
def test_cameras_and_objects_are_solved_in_the_tables_frame(seed, faces):
    scene = marked_scene(seed, faces=faces)
    solution = solve(scene, detections_of(scene))
    assert len(solution.objects) >= 3
    assert_accurate(scene, solution)
    np.testing.assert_allclose(solution.world_to_camera, scene.world_to_camera, atol=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_exactly_the_bad_detections_are_dropped(seed):
    scene = marked_scene(seed)
    detections, rng, spoiled = detections_of(scene), np.random.default_rng(seed), set()
    for index, found in enumerate(detections):
        at = 3 + 2 * index % (len(found) - 3)
        id, corners = found[at]
        faults = [corners + 150, np.roll(corners, 1, axis=0), corners + rng.normal(0, 5, (4, 2)), None]
        found[at] = id, faults[index % 4]
        spoiled.add((f"view {index}", id))
    solution = solve(scene, detections)
    assert set(solution.dropped) == spoiled and len(solution.objects) == 5
    assert_accurate(scene, solution)


@pytest.mark.parametrize("seed", range(3))
def test_stickers_a_millimetre_off_their_places_lose_nothing_and_do_not_bend_the_cameras(seed):
    scene = marked_scene(seed, slip=1)
    solution = solve(scene, detections_of(scene))
    assert not solution.dropped and not solution.notes
    np.testing.assert_allclose(solution.world_to_camera, scene.world_to_camera, atol=2e-3)
    assert (scene.errors(0, solution.frame(0)) < (3, 2)).all()


def test_a_marker_stuck_on_turned_is_outvoted_or_else_its_object_is_left_out():
    scene = marked_scene(0)
    scene.layout["objects"][0]["markers"][0]["up"] = "-y"
    solution = solve(scene, detections_of(scene))
    assert solution.notes == ["marker 10 is not where the layout says, and was not used"]
    assert_accurate(scene, solution)
    scene = marked_scene(0, faces=("top", "front"))
    scene.layout["objects"][0]["markers"][0]["up"] = "-y"
    solution = solve(scene, detections_of(scene))
    assert "box 0 is left out: its markers contradict" in solution.notes[0]
    assert 1 not in [obj.id for obj in solution.objects]


@pytest.mark.parametrize(("count", "note"), [(1, "view 0 is left out: the object"), (3, "box 0 is left out")])
def test_an_object_that_moved_is_never_labelled_where_it_was_not(count, note):
    scene = marked_scene(1)
    detections = detections_of(nudged(scene, range(10, 20)))[:count] + detections_of(scene)[count:]
    solution = solve(scene, detections)
    assert any(line.startswith(note) for line in solution.notes)
    assert_accurate(scene, solution)


def test_empty_zoomed_and_weakly_linked_photos_are_left_out():
    scene = marked_scene(2, views=8)
    detections = detections_of(scene)
    detections[:3] = [], [(id, corners * (1.3, 1)) for id, corners in detections[1]], detections[2][:1]
    solution = solve(scene, detections)
    assert [pose is not None for pose in solution.world_to_camera] == [False] * 3 + [True] * 5
    assert [note[:18] for note in solution.notes] == [f"view {index} is left out" for index in range(3)]
    assert_accurate(scene, solution)


def test_without_table_markers_the_frames_claim_no_world():
    scene = marked_scene(3, table=0)
    solution = solve(scene, detections_of(scene))
    assert solution.frame(0).world_to_camera is None and "no `world_to_camera`" in solution.notes[0]
    assert_accurate(scene, solution)


def test_a_wrong_camera_and_photos_without_markers_are_refused():
    scene = marked_scene(0)
    with pytest.raises(UserError, match="check the camera file"):
        solve(scene, detections_of(scene), replace(CAMERA, fx=500.0, fy=500.0))
    with pytest.raises(UserError, match="dictionary 4x4_250"):
        solve(scene, [[], []])
    with pytest.raises(UserError, match="no object could be placed"):
        solve(scene, [found[:3] for found in detections_of(scene)])
