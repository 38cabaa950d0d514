import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from primitivepose.generator.layout.catalogue import KINDS
from primitivepose.generator.layout.convex import bounds, ellipsoid, is_clear
from primitivepose.generator.layout.objects.templates import build_template
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.transforms import axis_rotation
from primitivepose.geometry.visibility import trace_instances
from support.scenes import centre_of_mass, signed_distance, surface_points


def models(name, count=3):
    rng = np.random.default_rng(0)
    return [build_template(rng, name, 0.1) for _ in range(count)]


def points_of(obj, n=17):
    return np.concatenate([surface_points(part, n) for part in obj.primitives()])


@pytest.mark.parametrize("name", KINDS)
def test_the_box_holds_the_object_and_touches_it_on_all_six_sides(name):
    for model in models(name):
        points, half = points_of(model.obj, 33), model.obj.size / 2
        # On an ellipsoid that is as long as the object, the nearest point may be 3 degrees from its tip.
        coarse = any(part.shape == "sphere" and part.size.max() > 0.03 for part in model.obj.parts)
        points = points_of(model.obj, 65) if coarse else points
        assert model.obj.size.max() == pytest.approx(0.1)
        assert (np.abs(points) <= half + 1e-12).all()
        np.testing.assert_allclose((-points.min(0), points.max(0)), (half, half), atol=2e-5)


@pytest.mark.parametrize("name", KINDS)
def test_the_parts_hang_together_and_have_their_centre_of_mass(name):
    for model in models(name, 2):
        parts = model.obj.primitives()
        joined = np.zeros((len(parts), len(parts)))
        for (i, a), (j, b) in itertools.permutations(enumerate(parts), 2):
            joined[i, j] = signed_distance(a, surface_points(b, 9)).min() < 1e-6
        assert connected_components(joined, directed=False)[0] == 1
        np.testing.assert_allclose(model.centre, centre_of_mass(model.obj), atol=1.5e-3)


@pytest.mark.parametrize("name", [name for name, kind in KINDS.items() if kind.symmetry != "none"])
def test_an_object_has_the_symmetry_of_its_label(name):
    obj = models(name, 1)[0].obj
    points = points_of(obj, 5)

    def fits(turn):
        distances = [signed_distance(part, points @ turn.T) for part in obj.primitives()]
        return np.min(distances, axis=0).max() < 1e-9

    if obj.symmetry == "box":
        assert any(fits(axis_rotation(axis, np.pi)) for axis in range(3))
    else:
        assert fits(axis_rotation(2, 1.0))
        assert obj.symmetry == "revolution" or fits(axis_rotation(0, 1.0))


@pytest.mark.parametrize("name", ["mug", "cup", "bowl", "tray"])
def test_a_vessel_is_open_at_the_top_and_closed_at_the_bottom(name):
    model = models(name, 1)[0]
    from_above = model.posed(1, axis_rotation(0, np.pi), np.array([0, 0, 1.0]))
    depth, _ = trace_instances(Camera(1, 1, 1, 1, 0, 0), [from_above])
    assert 1 + 0.3 * model.obj.size[2] < depth[0, 0] < 1 + 0.5 * model.obj.size[2]


@pytest.mark.parametrize("name", ["ring", "cup", "bowl"])
def test_the_convex_pieces_of_a_hollow_object_cover_it_and_leave_it_open(name):
    template = models(name, 1)[0]
    obj, pieces = template.obj, template.pieces
    for point in points_of(obj)[::41].tolist():
        assert not is_clear(ellipsoid(point, (1e-5,) * 3), pieces, 0.0)
    assert is_clear(ellipsoid((0, 0, obj.size[2] / 2), (0.005,) * 3), pieces, 0.0)
    np.testing.assert_allclose(bounds(pieces), (-obj.size / 2, obj.size / 2), atol=1.3e-3)
