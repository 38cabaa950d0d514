from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import primitivepose as pp
from primitivepose.evaluation.tables import to_text
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.transforms import invert, orbit, rigid
from support.boxes import obj

POSES = [orbit((0, 0, 0), 1 + 0.1 * view, 0.3 * view, 0.7) for view in range(5)]


def walk(ids=((1, 2),) * 5, poses=POSES, scene="a"):
    """An id of 0 is an object that the view lacks."""
    frames = []
    for view, (row, pose) in enumerate(zip(ids, poses, strict=True)):
        objects = tuple(obj(x, id=id) for x, id in enumerate(row) if id)
        frames.append(pp.Frame(ZED2, objects, pose, scene=scene, stamp=view / 10))
    return frames


def test_an_id_switch_is_a_change_since_the_last_match_within_one_scene():
    found = walk([(7, 8), (7, 9), (0, 8), (7, 8), (7, 8)]) + walk([(3, 4)] * 5, scene=2)
    scores = pp.evaluate(walk() + walk(scene=2), found).tracks
    assert (scores.id_switches, scores.switched_objects, scores.objects, scores.scenes) == (2, 1, 4, 2)


def test_views_follow_their_stamps_and_not_their_names():
    truth, found = walk(), walk([(1, 2)] * 3 + [(1, 3)] * 2)
    order = [0, 3, 1, 4, 2]
    assert pp.evaluate([truth[at] for at in order], [found[at] for at in order]).tracks.id_switches == 1


def test_the_path_error_is_what_the_best_rigid_alignment_leaves():
    rng = np.random.default_rng(0)
    world = rigid(Rotation.random(None, rng).as_matrix(), (3, -2, 1))
    poses = [rigid(np.eye(3), rng.normal(0, 0.01, 3)) @ pose @ world for pose in POSES]
    result = pp.evaluate(walk(), walk(poses=[*poses[:4], None]))
    centres = [np.array([invert(pose)[:3, 3] for pose in side[:4]]) for side in (POSES, poses)]
    _, root_sum = Rotation.align_vectors(*(points - points.mean(axis=0) for points in centres))
    assert result.tracks.path_error == pytest.approx(root_sum / 2)
    assert (result.tracks.posed_frames, result.tracks.lost_frames) == (4, 1)
    assert f"{500 * root_sum:.2f}" in to_text({"": result})


def test_a_path_is_scored_without_boxes_and_copied_poses_are_named():
    empty = walk([()] * 5)
    result = pp.evaluate(empty, empty)
    assert result.tracks.path_error == pytest.approx(0, abs=1e-9)
    assert "measures nothing" in result.notes[-1]
    assert pp.evaluate(walk(), [replace(frame, scene=None) for frame in walk()]).tracks is None
