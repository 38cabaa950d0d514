import json

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

from primitivepose.geometry.errors import UserError
from primitivepose.geometry.poses import PoseSpace, add_error, adds_error
from primitivepose.geometry.shapes import Primitive
from support.poses import (
    SIZE,
    cuboid_mesh,
    cylinder_mesh,
    hull,
    lathe,
    nudges,
    obj,
    pose,
    random_poses,
    sample_surface,
    sphere_mesh,
    turn,
)

SHIFT = (0.01, -0.02, 0.03)
CUBOID, CYLINDER = PoseSpace.of_cuboid(SIZE), PoseSpace.of_cylinder(0.05, 0.2)
ASKEW = turn("x", 25) @ turn("y", 50)
CONE = lathe([(0, 0), (0.06, 0), (0, 0.2)])
FLIP = turn("x", 180)
SPINS = np.array([turn("z", degrees) for degrees in range(360)])


def _about(rotations, centre):
    return np.array([pose(rotation, centre - rotation @ centre) for rotation in rotations])


def _cases():
    """For each class: the space, the surface, and its symmetries as poses, listed independently."""
    origin, away = np.zeros(3), np.array([0.3, -0.1, 0.2])
    rock = hull(np.random.default_rng(0).normal(0.1, 0.05, (30, 3)))
    nut, cone = cylinder_mesh(0.05, 0.04, 6) @ ASKEW.T + away, CONE @ ASKEW.T + away
    d2, d4, d6, octahedral = (Rotation.create_group(name).as_matrix() for name in ("D2", "D4", "D6", "O"))
    generators = ASKEW @ [turn("z", 60), FLIP] @ ASKEW.T
    return {
        "none": (PoseSpace.of_mesh(rock), rock, np.eye(4)[None]),
        "cuboid": (CUBOID, cuboid_mesh(SIZE), _about(d2, origin)),
        "prism": (PoseSpace.of_cuboid((0.1, 0.1, 0.3)), cuboid_mesh((0.1, 0.1, 0.3)), _about(d4, origin)),
        "cube": (PoseSpace.of_cuboid([0.1] * 3), cuboid_mesh([0.1] * 3), _about(octahedral, origin)),
        "nut": (PoseSpace.of_mesh(nut, generators), nut, _about(ASKEW @ d6 @ ASKEW.T, away)),
        "cone": (PoseSpace.of_mesh(cone, axes=ASKEW[:, 2]), cone, _about(ASKEW @ SPINS @ ASKEW.T, away)),
        "cylinder": (CYLINDER, cylinder_mesh(0.05, 0.2), _about([*SPINS, *SPINS @ FLIP], origin)),
        "sphere": (PoseSpace.of_sphere(0.05), sphere_mesh(0.05), _about(ASKEW @ octahedral, origin)),
    }


CASES = _cases()
every_class = pytest.mark.parametrize("name", CASES)


@pytest.mark.parametrize(
    ("space", "second", "expected"),
    [
        (CUBOID, pose(turn("z", 180)), 0),
        (PoseSpace.of_cuboid(SIZE, symmetries=()), pose(turn("z", 180)), 0.16605950),
        (CUBOID, pose(turn("z", 90)), 0.11742180),
        (CUBOID, pose(turn("z", 30) @ turn("x", 20), SHIFT), 0.07084412),
        (PoseSpace.of_cuboid([0.1] * 3), pose(turn("z", 45)), 0.04033838),
        (CYLINDER, pose(turn("x", 150) @ turn("z", 77)), 0.03939381),
        (
            PoseSpace.of_cylinder(0.05, 0.2, reversible=False),
            pose(turn("x", 150) @ turn("z", 77)),
            0.14701971,
        ),
        (CYLINDER, pose(turn("y", 90), SHIFT), 0.11394443),
        (PoseSpace.of_revolution(0.076103, True, 0.01), pose(turn("y", 90), SHIFT), 0.11394443),
    ],
)
def test_the_distances_of_the_authors_code_are_reproduced(space, second, expected):
    assert space.distance(np.eye(4), second) == pytest.approx(expected, abs=1e-8)


def test_the_closed_forms_have_their_known_values():
    np.testing.assert_allclose(CUBOID.spread, np.diag([0.04174236, 0.07177406, 0.10112998]), atol=1e-8)
    np.testing.assert_allclose(CYLINDER.spread, np.diag([0.03354102, 0.03354102, 0.06831301]), atol=1e-8)
    np.testing.assert_allclose(PoseSpace.of_sphere(0.05).spread, 0.02886751 * np.eye(3), atol=1e-8)
    assert (CYLINDER.arm, CUBOID.threshold) == pytest.approx((0.076103, 0.0374166), abs=1e-7)


def test_the_reference_average_is_reproduced():
    mean = CUBOID.average([np.eye(4), pose(turn("z", 200) @ turn("x", 30))])
    rotation = Rotation.from_matrix(mean[:3, :3]).as_rotvec()
    np.testing.assert_allclose(rotation, (-0.256349, -0.061854, 0.169660), atol=1e-6)


@every_class
def test_the_distance_is_a_metric_that_no_change_of_camera_alters(name):
    space, rng = CASES[name][0], np.random.default_rng(1)
    a, b, c, camera = (random_poses(rng, 3000, 0.02) for _ in range(4))
    c[:1000] = b[:1000] @ nudges(rng, 1000, 0.1, 0.001)
    ab = space.distance(a, b)
    assert space.distance(a, a).max() < 1e-14 < 1e-4 < ab.min()
    np.testing.assert_allclose(space.distance(b, a), ab, atol=1e-13)
    np.testing.assert_allclose(space.distance(camera @ a, camera @ b), ab, atol=1e-13)
    np.testing.assert_allclose(list(map(space.distance, a[:50], b[:50])), ab[:50], atol=1e-13)
    assert (space.distance(a, c) <= ab + space.distance(b, c) + 1e-13).all()


@every_class
def test_the_symmetry_group_changes_no_distance(name):
    (space, _, group), rng = CASES[name], np.random.default_rng(2)
    a, b = random_poses(rng, 500), random_poses(rng, 500)
    g, h = rng.choice(group, 500), rng.choice(group, 500)
    np.testing.assert_allclose(space.distance(a @ g, b @ h), space.distance(a, b), atol=1e-12)
    assert space.distance(a, a @ g).max() < 1e-12


@every_class
def test_the_distance_is_the_least_sampled_displacement_of_the_surface(name):
    (space, surface, group), rng = CASES[name], np.random.default_rng(3)
    points = np.c_[sample_surface(rng, surface, 100_000), np.ones(100_000)]
    for a, b in zip(random_poses(rng, 5), random_poses(rng, 5), strict=True):
        twins = b @ (pose(b[:3, :3].T @ a[:3, :3])[None] if name == "sphere" else group)
        best = np.einsum("gij,jk,gik->g", twins - a, points.T @ points, twins - a).argmin()
        sampled = np.sqrt(((points @ (twins[best] - a).T) ** 2).sum(axis=1).mean())
        assert space.distance(a, b) == pytest.approx(sampled, rel=3e-3)


@every_class
def test_the_distance_is_that_between_the_nearest_representatives(name):
    space, rng = CASES[name][0], np.random.default_rng(4)
    a, b = random_poses(rng, 20), random_poses(rng, 30)
    offsets = space.representatives(a)[:, None, -1:] - space.representatives(b)
    np.testing.assert_allclose(space.distance(a[:, None], b), np.linalg.norm(offsets, axis=-1).min(axis=-1))
    assert offsets.shape[-2:] == {"cone": (1, 6), "cylinder": (2, 6), "sphere": (1, 3)}.get(
        name, (len(CASES[name][2]), 12)
    )


@every_class
def test_no_pose_is_nearer_to_a_cluster_than_its_average(name):
    (space, _, group), rng = CASES[name], np.random.default_rng(5)
    cluster = random_poses(rng, 1) @ nudges(rng, 12, 0.15, 0.01) @ rng.choice(group, 12)
    weights = rng.uniform(0.1, 1, 12)

    def cost(x):
        moved = cluster[0] @ pose(Rotation.from_rotvec(x[:3]).as_matrix(), x[3:])
        return 1e3 * weights @ space.distance(moved, cluster) ** 2

    found = 1e3 * weights @ space.distance(space.average(cluster, weights), cluster) ** 2
    assert found == pytest.approx(minimize(cost, np.zeros(6)).fun, rel=1e-6)


@every_class
def test_a_space_survives_json(name):
    space, rng = CASES[name][0], np.random.default_rng(6)
    again = PoseSpace.of(obj("mesh", extra={"pose_space": json.loads(json.dumps(space.to_dict()))}))
    a, b = random_poses(rng, 50), random_poses(rng, 50)
    np.testing.assert_allclose(again.distance(a, b), space.distance(a, b))
    assert (again.kind, again.threshold) == (space.kind, space.threshold)


def _part(shape, size, at=(0, 0, 0), **fields):
    return Primitive(shape=shape, size=np.array(size, dtype=float), translation=np.array(at, float), **fields)


def _composite(*parts, symmetry="none"):
    return obj("composite", parts=parts, symmetry=symmetry)


BOTTLE = _part("cylinder", (0.1, 0.1, 0.2)), _part("cylinder", (0.04, 0.04, 0.1), (0, 0, 0.15))
HALVES = _part("cuboid", (0.1, 0.2, 0.2), (0, 0, -0.05)), _part("cuboid", (0.1, 0.2, 0.2), (0, 0, 0.05))
CUP = _part("cylinder", (0.1, 0.1, 0.2), taper=0.5, bore=0.8, rotation=ASKEW)


@pytest.mark.parametrize(
    ("solid", "surface", "tolerance"),
    [
        (obj(), cuboid_mesh(SIZE), 1e-12),
        (obj("mesh", triangles=CONE, symmetry="revolution"), CONE, 1e-12),
        (obj("cylinder", symmetry="box"), cylinder_mesh(0.5, 1) * SIZE, 2e-5),
        (obj("sphere", symmetry="box"), sphere_mesh(0.5) * SIZE, 2e-5),
        (_composite(*HALVES), cuboid_mesh(SIZE), 3e-4),
        (
            _composite(HALVES[0], HALVES[0], _part("sphere", [0.05] * 3)),
            cuboid_mesh((0.1, 0.2, 0.2)) - (0, 0, 0.05),
            1e-12,
        ),
        (
            _composite(CUP),
            lathe([(0.04, -0.1), (0.05, -0.1), (0.025, 0.1), (0.02, 0.1), (0.04, -0.1)]) @ ASKEW.T,
            1e-5,
        ),
        (
            _composite(*BOTTLE),
            lathe([(0, -0.1), (0.05, -0.1), (0.05, 0.1), (0.02, 0.1), (0.02, 0.2), (0, 0.2)]),
            1e-4,
        ),
    ],
)
def test_an_object_has_the_moments_of_a_mesh_of_its_outer_surface(solid, surface, tolerance):
    space, expected = PoseSpace.of(solid), PoseSpace.of_mesh(surface)
    for key in ("spread", "centroid", "diameter"):
        np.testing.assert_allclose(getattr(space, key), getattr(expected, key), atol=tolerance)


def test_a_composite_of_revolution_is_reversible_only_if_its_ends_are_alike():
    tube = _part("cylinder", (0.1, 0.1, 0.2), bore=0.5)
    ends = [_part("sphere", [0.15] * 3, (0, 0, z)) for z in (-0.1, 0.1)]
    solids = [(tube,), (tube, *ends), (tube, ends[0]), BOTTLE]
    found = [PoseSpace.of(_composite(*parts, symmetry="revolution")).reversible for parts in solids]
    assert found == [True, True, False, False]


def test_rounded_symmetries_close_into_their_group():
    for name, count in (("I", 60), ("D7", 14), ("C180", 180)):
        listed = np.round(ASKEW @ Rotation.create_group(name).as_matrix()[1:] @ ASKEW.T, 4)
        assert len(PoseSpace.of_cuboid(SIZE, listed).symmetries) == count


def test_two_axes_of_revolution_make_a_sphere():
    assert PoseSpace.of_mesh(CONE, axes=[(0, 0, 1), (0, 0, -2)]).kind == "revolution"
    assert PoseSpace.of_mesh(CONE, axes=[(0, 0, 1), (1, 0, 0)]).kind == "sphere"
    assert PoseSpace.of_mesh(CONE, [turn("x", 90)], axes=(0, 0, 1)).kind == "sphere"


def test_add_and_adds_are_their_definitions():
    rng = np.random.default_rng(7)
    points, truth, estimate = rng.normal(0, 0.05, (200, 3)), random_poses(rng, 4), random_poses(rng, 4)
    a, b = (points @ poses[:, :3, :3].swapaxes(1, 2) + poses[:, None, :3, 3] for poses in (truth, estimate))
    gaps = np.linalg.norm(a[:, :, None] - b[:, None], axis=-1)
    np.testing.assert_allclose(add_error(points, truth, estimate), np.einsum("nii->n", gaps) / 200)
    np.testing.assert_allclose(adds_error(points, truth, estimate), gaps.min(axis=2).mean(axis=1))


def test_adds_accepts_an_upside_down_cup_that_the_pose_distance_rejects():
    cup = lathe([(0, -0.05), (0.035, -0.05), (0.04, 0.05)])
    space, flipped = PoseSpace.of_mesh(cup, axes=(0, 0, 1)), pose(FLIP)
    points = sample_surface(np.random.default_rng(8), cup, 20_000)
    assert adds_error(points, np.eye(4), flipped) < 0.5 * space.threshold
    assert space.distance(np.eye(4), flipped) > 5 * space.threshold
    spun = pose(turn("z", 90))
    assert space.distance(np.eye(4), spun) < 1e-9 < space.threshold < add_error(points, np.eye(4), spun)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: CUBOID.distance(np.eye(3), np.eye(4)), "4 x 4"),
        (lambda: CUBOID.distance(np.diag([2.0, 2, 2, 1]), np.eye(4)), "scaled"),
        (lambda: CUBOID.distance([np.diag([1, 1, -1, 1])] * 2, np.eye(4)), "mirrored"),
        (lambda: CUBOID.distance(pose(None, SHIFT).T, np.eye(4)), "transpose"),
        (lambda: CUBOID.distance(np.full((4, 4), np.nan), np.eye(4)), "finite"),
        (lambda: CUBOID.distance([np.eye(4)] * 2, [np.eye(4)] * 3), "pair up"),
        (lambda: CUBOID.average([]), "no poses"),
        (lambda: CUBOID.average([np.eye(4)], [-1]), "negative"),
        (lambda: PoseSpace.of_cuboid((0.1, 0, 0.1)), "above zero"),
        (lambda: PoseSpace.of_mesh(np.zeros((4, 3, 3))), "no surface"),
        (lambda: PoseSpace.of_mesh(CONE, [turn("x", 50), turn("y", 50)]), "do not close"),
        (lambda: PoseSpace.of_mesh(CONE, axes=(0, 0, 0)), "zero"),
        (lambda: PoseSpace.from_dict({"Lambda": 1}), "pose_space"),
        (lambda: adds_error([], np.eye(4), np.eye(4)), "empty"),
    ],
)
def test_a_mistake_is_named(call, cause):
    with pytest.raises(UserError, match=cause):
        call()
