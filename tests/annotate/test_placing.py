from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from primitivepose.annotate.objects.meshes import euler_angles, recognise, stretch_parts, unit_mesh
from primitivepose.annotate.objects.placing import (
    draw_object,
    drop_object,
    primitive_object,
    pull_side,
    tip_over,
)
from primitivepose.annotate.objects.resting import at_rest, levelled, lowest, settle
from primitivepose.annotate.viewpoint import Handles, Viewpoint, carry, ground_grid
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.drawing.outlines import outline
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.shapes import Primitive
from primitivepose.geometry.transforms import axis_rotation, invert, orbit, transform_points
from primitivepose.geometry.visibility import measure_visibility, trace_instances
from support.addon_clicks import click_points

KINDS = ("box", "cylinder", "lying", "sphere")
EYE = np.array([0.1, -0.7, 0.6])


def random_object(rng, kind, floor=0.0):
    a, b, c = rng.uniform(0.04, 0.2, 3)
    shape, size = {"box": ("cuboid", (a, b, c)), "sphere": ("sphere", (a, a, a))}.get(
        kind, ("cylinder", (a, a, c))
    )
    rotation = axis_rotation(2, rng.uniform(0, 7)) @ axis_rotation(0, np.pi / 2 * (kind == "lying"))
    centre = np.array([*rng.uniform(-0.15, 0.15, 2), floor + size[0 if kind == "lying" else 2] / 2])
    return primitive_object(shape, size, centre, rotation)


def cube(side, x, y, floor=0.0):
    return primitive_object("cuboid", (side,) * 3, np.array([x, y, floor + side / 2]))


def rays_to(obj, eye=EYE):
    return np.array(click_points(obj, eye)[1]) - eye


@pytest.mark.parametrize("kind", KINDS)
def test_three_clicks_give_the_object_from_any_side_on_the_table_or_on_another(kind):
    rng, plinth = (
        np.random.default_rng(0),
        primitive_object("cuboid", (0.4, 0.4, 0.05), np.array([0, 0, 0.025])),
    )
    for trial in range(200):
        supports = [plinth] * (trial % 2)
        truth = random_object(rng, kind, 0.05 * len(supports))
        eye = invert(orbit((0, 0, 0), 1.2, rng.uniform(0, 7), rng.uniform(0.35, 1.1)))[:3, 3]
        drawn = draw_object(kind, eye, rays_to(truth, eye) * rng.uniform(0.5, 2, (3, 1)), supports)
        assert np.allclose(drawn.translation, truth.translation) and np.allclose(
            sorted(drawn.size), sorted(truth.size)
        )
        assert np.isclose(np.linalg.det(drawn.rotation), 1)
        if kind in ("box", "lying"):
            assert np.allclose(np.abs(drawn.rotation.T @ truth.rotation).max(axis=0), 1)


def test_a_box_that_faces_the_camera_squarely_is_still_exact_under_click_noise():
    rng, truth = np.random.default_rng(0), cube(0.1, EYE[0], 0)
    noisy = (rays_to(truth) + rng.normal(0, 5e-4, (3, 3)) for _ in range(100))
    assert np.median([abs(draw_object("box", EYE, rays).size - 0.1).max() for rays in noisy]) < 0.002


def test_an_object_partly_hidden_behind_another_stays_on_the_table():
    behind = cube(0.1, 0.1, 0.22)
    assert np.allclose(
        draw_object("box", EYE, rays_to(behind), [cube(0.1, 0.1, 0)]).translation, behind.translation
    )


@pytest.mark.parametrize("kind", KINDS)
def test_senseless_clicks_give_a_solid_or_a_message_and_never_a_crash(kind):
    rng = np.random.default_rng(1)
    for rays in [np.ones((3, 3)), -np.ones((3, 3)), *rng.integers(-2, 3, (200, 3, 3)) + 0.0]:
        try:
            obj = draw_object(kind, EYE, rays)
        except UserError as error:
            assert ";" in str(error)
        else:
            assert (obj.size > 0).all() and abs(lowest(obj)) < 1e-9


def test_a_dropped_object_is_centred_on_the_pointer_on_whichever_side_it_lies():
    obj, ray = primitive_object("cuboid", (0.1, 0.2, 0.3), np.zeros(3)), np.array([0.1, 1, -0.8])
    dropped = [drop_object(obj := tip_over(obj), EYE, ray) for _ in range(3)]
    assert np.allclose(sorted(t.translation[2] for t in dropped), (0.05, 0.1, 0.15))
    assert np.allclose([np.cross(t.translation - EYE, ray) for t in dropped], 0)


def test_pulling_the_wall_of_a_cylinder_keeps_it_round_and_its_far_wall_in_place():
    can = primitive_object("cylinder", (0.1, 0.1, 0.2), np.array([0, 0, 0.1]))
    pulled = pull_side(can, 0, 1, EYE, np.array([0.09, 0, 0.1]) - EYE)
    assert np.allclose([*pulled.size, *pulled.translation], (0.14, 0.14, 0.2, 0.02, 0, 0.1))


def test_settling_stacks_overlapping_objects_and_leaves_neighbours_and_free_ones():
    objects = [
        cube(0.1, 0, 0),
        cube(0.1, 0.09, 0, 0.3),
        cube(0.04, 0, 0, 0.2),
        cube(0.02, 0, 0, 0.5),
        cube(0.1, 1, 1, 1),
    ]
    assert np.allclose(settle(objects, {0, 1, 2, 3}), (0, -0.3, -0.1, -0.36, 0))
    assert np.allclose(settle([cube(0.1, 0, 0), cube(0.2, 0, 0)], {0, 1}, moved={0}), (0.2, 0))
    assert at_rest([cube(0.1, 0, 0), cube(0.1, 0, 0, 0.1), cube(0.1, 1, 0, 0.001)]) == [True, True, False]


@pytest.mark.parametrize("kind", KINDS[:2] + KINDS[3:])
def test_a_shapes_mesh_is_recognised_and_agrees_with_its_lowest_point_and_outline(kind):
    rng, pose = np.random.default_rng(2), orbit((0, 0, 0), 1, 0.3, 0.7)
    obj = replace(random_object(rng, kind), id=1, rotation=Rotation.random(random_state=rng).as_matrix())
    vertices, faces = unit_mesh(obj)
    triangles = np.array([(a, b, c) for a, b, c, _ in faces] + [(a, c, d) for a, _, c, d in faces])
    assert recognise(2 * vertices, triangles) == obj.shape
    assert recognise(2 * vertices, triangles[: len(triangles) // 2]) is None
    assert abs(lowest(obj) - lowest(replace(obj, triangles=(vertices * obj.size)[triangles]))) < 1e-3
    assert np.isclose(np.abs(levelled(obj).rotation[2]).max(), 1)
    seen = obj.transformed(pose)
    bbox = measure_visibility(ZED2, seen, trace_instances(ZED2, [seen])[1]).bbox
    drawn = ZED2.project(outline(seen, np.zeros(3))).reshape(-1, 2)
    assert np.allclose([*drawn.min(axis=0), *drawn.max(axis=0)], bbox, atol=2)


def test_parts_follow_a_stretch_unless_it_would_shear_them():
    part = Primitive(shape="cuboid", size=np.ones(3), rotation=axis_rotation(2, 0.5), translation=np.ones(3))
    (stretched,) = stretch_parts((part,), np.array([2.0, 2.0, 3.0]))
    assert np.allclose(stretched.corners(), part.corners() * (2, 2, 3))
    assert stretch_parts((part,), np.array([2.0, 1.0, 1.0])) is None


@pytest.mark.parametrize("pitch", [0.3, np.pi / 2, -np.pi / 2, np.pi / 2 - 1e-4, np.pi / 2 - 1e-8])
def test_euler_angles_are_exact_in_float32_at_a_gimbal_lock(pitch):
    rotation = Rotation.from_euler("xyz", (0.7, pitch, -2.1))
    back = Rotation.from_euler("xyz", np.float32(euler_angles(rotation.as_matrix())).astype(float))
    assert (back * rotation.inv()).magnitude() < 1e-6


@pytest.mark.parametrize(("resting", "drawn"), [(True, True), (True, False), (False, False)])
def test_a_carried_object_keeps_its_pixel_and_a_measured_one_its_size(resting, drawn):
    old = Viewpoint(ZED2, orbit((0, 0, 0), 1, 0, 0.7))
    new = Viewpoint(replace(ZED2, fx=540, fy=540), orbit((1, 2, 0), 1.2, 2, 0.75))
    obj = cube(0.1, 0.2, 0.1)
    carried = carry(obj, old, new, resting, drawn)
    before, after = (
        v.camera.project(transform_points(v.world_to_camera, t.translation))
        for v, t in ((old, obj), (new, carried))
    )
    assert np.allclose(before, after) and np.allclose(carried.size, 0.1) != drawn
    assert at_rest([carried]) == [resting]


def test_a_viewpoint_survives_storage_and_has_a_round_grid_under_its_gaze():
    viewpoint = Viewpoint(
        ZED2, orbit((3, 2, 0), 1, 0.4, 0.7), "given", True, Handles("lines", {"x": [[1.5, 2.0]]})
    )
    back = Viewpoint.from_json(viewpoint.to_json())
    assert (back.camera, back.handles) == (ZED2, viewpoint.handles)
    assert (back.world_to_camera == viewpoint.world_to_camera).all()
    segments, step = ground_grid(back)
    assert step == 0.1 and np.allclose(segments.mean(axis=(0, 1)), (3, 2, 0))
