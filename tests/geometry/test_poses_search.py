from dataclasses import replace

import numpy as np
import pytest

from primitivepose.geometry.errors import UserError
from primitivepose.geometry.poses import PoseIndex, PoseSpace, as_poses, merge_boxes, merge_poses
from primitivepose.geometry.poses.groups import CUBE, SIDES
from support.poses import SIZE, cuboid_mesh, nudges, obj, pose, random_poses, turn

SPACES = {
    "none": PoseSpace.of_mesh(cuboid_mesh(SIZE) + 0.05),
    "cuboid": PoseSpace.of_cuboid(SIZE),
    "cube": PoseSpace.of_cuboid([0.2] * 3),
    "cone": PoseSpace.of_cylinder(0.05, 0.2, reversible=False),
    "cylinder": PoseSpace.of_cylinder(0.05, 0.2),
    "sphere": PoseSpace.of_sphere(0.1),
}
every_class = pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)


@every_class
def test_queries_find_what_comparing_with_every_pose_finds(space):
    rng = np.random.default_rng(0)
    stored, asked = random_poses(rng, 200, 0.3), random_poses(rng, 30, 0.3)
    index, table = PoseIndex(space, stored), space.distance(asked[:, None], stored)
    for k in (1, 7, 200):
        distances, positions = index.nearest(asked, k)
        np.testing.assert_array_equal(positions, table.argsort(axis=1)[:, :k])
        np.testing.assert_allclose(distances, np.sort(table, axis=1)[:, :k])
    assert index.nearest(asked[0]) == pytest.approx((table[0].min(), table[0].argmin()))
    expected = [np.flatnonzero(row <= 0.3).tolist() for row in table]
    assert [found.tolist() for found in index.within(asked, 0.3)] == expected
    assert index.within(asked[3], 0.3).tolist() == expected[3] != []


def test_nothing_in_gives_nothing_out():
    space = SPACES["cuboid"]
    assert len(PoseIndex(space, []).within(np.eye(4), 1)) == 0
    assert merge_poses(space, []).poses.shape == (0, 4, 4)
    assert merge_boxes([]) == []
    with pytest.raises(UserError, match="nearest of 0 poses"):
        PoseIndex(space, []).nearest(np.eye(4))


@every_class
def test_votes_for_symmetric_twins_merge_into_one_better_pose_for_each_instance(space):
    rng = np.random.default_rng(1)
    truth = random_poses(rng, 4)
    truth[:, 0, 3] = np.arange(4)
    owner = np.repeat(np.arange(4), (80, 60, 40, 20))
    twins = as_poses(rng.choice(space.symmetries, 200), np.zeros(3))
    votes = truth[owner] @ nudges(rng, 200, 0.03, 0.004) @ twins
    merged = merge_poses(space, np.concatenate([votes, random_poses(rng, 10, 5)]))
    assert merged.scores.tolist() == [80, 60, 40, 20] + [1] * 10
    np.testing.assert_array_equal(merged.labels[:200], owner)
    assert space.distance(merged.poses[:4], truth).max() < 0.4 * space.distance(votes, truth[owner]).mean()


def test_a_mode_is_found_from_a_well_scored_vote_at_its_edge():
    places = [0.0] * 20 + [0.009, -0.008]
    merged = merge_poses(SPACES["sphere"], [pose(None, (x, 0, 0)) for x in places], [1] * 20 + [2, 1], 0.01)
    assert merged.scores.tolist() == [23]
    assert merged.poses[0, 0, 3] == pytest.approx(0.01 / 23)


def test_boxes_merge_whatever_their_axes_are_called():
    rng = np.random.default_rng(2)
    truth = random_poses(rng, 1)[0]
    boxes = [
        obj(
            size=(SIZE * rng.normal(1, 0.08, 3))[sides],
            at=truth @ nudge @ pose(naming),
            score=rng.uniform(0.5, 1),
        )
        for nudge, naming, sides in zip(nudges(rng, 24, 0.08, 0.01), CUBE, SIDES, strict=True)
    ]
    (merged,) = merge_boxes(boxes)
    assert merged.score == max(box.score for box in boxes)
    corners = np.linalg.norm(merged.corners()[:, None] - obj(at=truth).corners(), axis=2).min(axis=0)
    assert corners.max() < 0.015


def test_cylinders_merge_whatever_their_spin_and_stay_round():
    first = obj("cylinder", (0.1, 0.1, 0.2), pose(turn("x", 10)), score=0.5)
    second = obj("cylinder", (0.12, 0.12, 0.22), pose(turn("x", 170) @ turn("z", 45)), score=0.5)
    (merged,) = merge_boxes([first, second])
    np.testing.assert_allclose(merged.size, (0.11, 0.11, 0.21))
    np.testing.assert_allclose(merged.rotation, np.eye(3), atol=1e-12)


def test_a_round_duplicate_does_not_spin_a_cuboid():
    cuboid = obj(size=(0.1, 0.1, 0.2), score=0.9)
    spun = obj("cylinder", (0.1, 0.1, 0.2), pose(turn("z", 30)), score=0.8)
    (merged,) = merge_boxes([spun, cuboid])
    assert merged.shape == "cuboid"
    np.testing.assert_allclose(merged.rotation, np.eye(3), atol=1e-12)


def test_stacked_books_crossed_rods_and_a_ball_in_a_crate_stay_apart():
    books = [obj(size=(0.2, 0.15, 0.01), at=pose(None, (0, 0, 0.01 * i)), score=0.1 * i) for i in range(4)]
    assert merge_boxes(books) == books[::-1]
    rod = obj(size=(0.3, 0.02, 0.02))
    assert len(merge_boxes([rod, replace(rod, rotation=turn("z", 90))])) == 2
    assert len(merge_boxes([obj(size=[0.3] * 3), obj("sphere", [0.05] * 3)])) == 2
