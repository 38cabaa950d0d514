import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from primitivepose.geometry.camera import Camera
from primitivepose.geometry.shapes import CORNER_SIGNS, PosedObject, Primitive
from primitivepose.geometry.visibility import measure_visibility, trace_instances

CAMERA = Camera(40, 30, 40.0, 44.0, 17.0, 16.0)
seeds = st.integers(0, 2**32 - 1)


def obj(size, translation, number=1, shape="cuboid", **more):
    size, translation = np.array(size, float), np.array(translation, float)
    return PosedObject(
        id=number, name="", shape=shape, symmetry="none", size=size, translation=translation, **more
    )


def marched_depth(part):
    """The first of many points along each ray that lies inside the part."""
    z = np.linspace(0.3, 1.7, 1401)
    rays = CAMERA.rays(np.stack(np.meshgrid(np.arange(40), np.arange(30)), -1))
    x, y, h = np.moveaxis(
        (rays[:, :, None] * z[:, None] - part.translation) @ part.rotation / part.size * 2, -1, 0
    )
    radius = np.hypot(x, y) / np.maximum(1 + (part.taper - 1) * (h + 1) / 2, 1e-9)
    inside = {
        "cuboid": (abs(x) <= 1) & (abs(y) <= 1) & (abs(h) <= 1),
        "sphere": x * x + y * y + h * h <= 1,
        "cylinder": (abs(h) <= 1) & (radius <= 1) & (radius >= part.bore),
    }[part.shape]
    return np.where(inside.any(-1), z[inside.argmax(-1)], np.inf)


@pytest.mark.parametrize(
    "kind",
    [
        {"shape": "cuboid"},
        {"shape": "sphere"},
        {"shape": "cylinder"},
        {"shape": "cylinder", "taper": 0.0},
        {"shape": "cylinder", "taper": 0.6, "bore": 0.7},
    ],
)
@settings(max_examples=4)
@given(seeds)
def test_cast_depth_agrees_with_marching_along_the_rays(kind, seed):
    rng = np.random.default_rng(seed)
    part = Primitive(
        size=rng.uniform(0.3, 0.6, 3), rotation=Rotation.random(random_state=seed).as_matrix(), **kind
    )
    whole = obj([1, 1, 1], [0.1, 0, 1], shape="composite", parts=(part,))
    depth, expected = trace_instances(CAMERA, [whole])[0], marched_depth(whole.primitives()[0])
    assert np.isfinite(expected).sum() > 30
    assert (~np.isclose(depth, expected, atol=1.1e-3)).sum() <= 2


@given(seeds)
def test_a_box_of_triangles_has_the_depth_of_a_cuboid_even_when_it_reaches_behind_the_camera(seed):
    rng = np.random.default_rng(seed)
    size, place = rng.uniform(0.3, 2, 3), rng.uniform([-0.5, -0.5, 0], [0.5, 0.5, 2])
    rotation = Rotation.random(random_state=seed).as_matrix()
    triangles = (CORNER_SIGNS * size / 2)[ConvexHull(CORNER_SIGNS).simplices]
    mesh = obj(size, place, shape="mesh", rotation=rotation, triangles=triangles)
    expected = trace_instances(CAMERA, [obj(size, place, rotation=rotation)])[0]
    np.testing.assert_allclose(trace_instances(CAMERA, [mesh])[0], expected, rtol=1e-3)


def plate(x0, x1, z, number):
    """A thin plate that covers columns x0 to x1 and rows 10 to 19."""
    low, high = CAMERA.rays(np.array([[x0 - 0.5, 9.5], [x1 + 0.5, 19.5]])) * z
    return obj([*(high - low)[:2], 1e-5], (low + high) / 2, number)


@pytest.mark.parametrize("hider", [0, 2])
def test_occlusion_and_truncation_are_shares_of_the_silhouette(hider):
    objects = [plate(-5, 14, 2.0, 1), plate(12, 30, 1.0, hider)]
    seen = measure_visibility(CAMERA, objects[0], trace_instances(CAMERA, objects)[1])
    assert seen.bbox == (0, 10, 14, 19)
    assert seen.truncation == pytest.approx(5 / 20)
    assert seen.occlusion == pytest.approx(3 / 15)


@pytest.mark.parametrize("place", [[5, 0, 1], [0, 0, -1], [0.7, 0, 1]])
def test_an_object_out_of_view_has_no_box_and_is_wholly_truncated(place):
    unseen = obj([0.1, 0.1, 0.1], place)
    depth, instances = trace_instances(CAMERA, [unseen])
    seen = measure_visibility(CAMERA, unseen, instances)
    assert np.isinf(depth).all()
    assert (seen.bbox, seen.occlusion, seen.truncation) == (None, None, 1)
