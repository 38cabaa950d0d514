from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from primitivepose.geometry.shapes import PosedObject, Primitive
from primitivepose.geometry.symmetry import canonical
from primitivepose.geometry.transforms import axis_rotation, orbit

TURNS = Rotation.random(20, random_state=0).as_matrix()
VIEW = orbit((0, 0, 0), 1, 0.0, 0.6)


def obj(shape, symmetry, size, rotation, **more):
    return PosedObject(
        id=1, name="", shape=shape, symmetry=symmetry, size=np.array(size, float), rotation=rotation, **more
    )


def assert_same_pose(a, b):
    np.testing.assert_allclose(a.rotation, b.rotation, atol=1e-9)
    np.testing.assert_allclose(a.size, b.size)
    np.testing.assert_allclose(a.rotation.T @ a.rotation, np.eye(3), atol=1e-9)
    assert np.linalg.det(a.rotation) > 0


def sorted_points(points):
    return np.array(sorted(np.round(points, 8).tolist()))


def test_all_24_namings_of_a_box_give_one_pose_with_the_same_corners():
    for turn in TURNS:
        box = obj("cuboid", "box", (1, 2, 3), turn)
        result = canonical(box, VIEW)
        np.testing.assert_allclose(sorted_points(result.corners()), sorted_points(box.corners()))
        for naming in Rotation.create_group("O").as_matrix().round():
            renamed = replace(box, rotation=turn @ naming, size=np.abs(naming.T) @ box.size)
            assert_same_pose(canonical(renamed, VIEW), result)


def test_a_box_on_the_table_has_z_up_and_x_within_45_degrees_of_right():
    box = obj("cuboid", "box", (1, 2, 3), axis_rotation(2, 0.3) @ axis_rotation(1, np.pi / 2))
    result = canonical(box.transformed(VIEW), VIEW)
    np.testing.assert_allclose(VIEW[:3, :3].T @ result.rotation, axis_rotation(2, 0.3), atol=1e-9)
    assert result.size.tolist() == [3, 2, 1]


def test_spinning_or_reversing_a_cylinder_gives_one_pose_with_the_same_axis():
    for angle, turn in enumerate(TURNS):
        result = canonical(obj("cylinder", "revolution", (1, 1, 3), turn), VIEW)
        assert abs(result.rotation[:, 2] @ turn[:, 2]) == pytest.approx(1)
        for flip in (0, np.pi):
            other = turn @ axis_rotation(2, angle) @ axis_rotation(0, flip)
            assert_same_pose(canonical(obj("cylinder", "revolution", (1, 1, 3), other), VIEW), result)


def test_a_lying_cylinder_has_z_rightwards_and_x_up():
    lying = obj("cylinder", "revolution", (1, 1, 3), axis_rotation(1, -np.pi / 2) @ axis_rotation(2, 1.0))
    axes = VIEW[:3, :3].T @ canonical(lying.transformed(VIEW), VIEW).rotation
    np.testing.assert_allclose(axes[:, [2, 0]].T, [(1, 0, 0), (0, 0, 1)], atol=1e-9)


@pytest.mark.parametrize(
    "view", [VIEW, orbit((0, 0, 0), 1, 1.0, np.pi / 2), orbit((0, 0, 0), 1, 0, 0, np.pi / 2)]
)
def test_a_sphere_is_level_from_any_view(view):
    a, b = (canonical(obj("sphere", "sphere", (1, 1, 1), turn), view) for turn in TURNS[:2])
    assert_same_pose(a, b)
    np.testing.assert_allclose(a.rotation[:, 2], view[:3, 2], atol=1e-9)


def test_without_a_world_up_is_the_top_of_the_image():
    rotation = canonical(obj("sphere", "sphere", (1, 1, 1), TURNS[0])).rotation
    np.testing.assert_allclose(rotation[:, [0, 2]].T, [(1, 0, 0), (0, -1, 0)], atol=1e-9)


@pytest.mark.parametrize("symmetry", ["box", "revolution", "sphere", "none"])
def test_parts_triangles_and_stretched_shapes_stay_where_they_are(symmetry):
    part = Primitive(shape="cylinder", size=np.array([0.5, 0.6, 1]), translation=np.array([0, 0.1, 1]))
    for turn in TURNS:
        before = obj("composite", symmetry, (1, 2, 3), turn, parts=(part,), triangles=np.eye(3)[None])
        after = canonical(before, VIEW)
        np.testing.assert_allclose(
            after.primitives()[0].corners(), before.primitives()[0].corners(), atol=1e-9
        )
        np.testing.assert_allclose(after.triangles @ after.rotation.T, before.triangles @ turn.T, atol=1e-9)
        np.testing.assert_allclose(sorted_points(after.corners()), sorted_points(before.corners()))
        assert_same_pose(canonical(after, VIEW), after)


def test_a_bottle_keeps_the_direction_of_its_axis():
    for turn in TURNS:
        after = canonical(obj("composite", "revolution", (1, 1, 3), turn), VIEW)
        np.testing.assert_allclose(after.rotation[:, 2], turn[:, 2], atol=1e-9)
