import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitivepose.geometry.camera import ZED2, Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import invert, orbit, transform_points

CAMERA = Camera(640, 480, 500.0, 520.0, 300.0, 250.0, baseline=0.1, doffs=7.0)
seeds = st.integers(0, 2**32 - 1)


@given(seeds)
def test_a_ray_projects_back_to_its_pixel(seed):
    pixels = np.random.default_rng(seed).uniform(-100, 900, (20, 2))
    np.testing.assert_allclose(CAMERA.project(CAMERA.rays(pixels) * 2.5), pixels, atol=1e-9)


def test_disparity_is_the_shift_between_the_eyes():
    point = np.array([0.2, -0.1, 1.3])
    shift = CAMERA.project(point) - CAMERA.right_eye().project(point - [0.1, 0, 0])
    np.testing.assert_allclose(shift, [CAMERA.depth_to_disparity(point[2]), 0], atol=1e-9)
    assert CAMERA.disparity_to_depth(shift[0]) == pytest.approx(1.3)


def test_a_disparity_beyond_infinity_has_no_depth():
    assert np.isnan(CAMERA.disparity_to_depth(np.array([-7.0, -9.0, np.nan]))).all()


def test_resizing_keeps_the_corners_of_the_image_in_place():
    small = CAMERA.resized(320, 120)
    corners = CAMERA.rays(np.array([[-0.5, -0.5], [639.5, 479.5]]))
    np.testing.assert_allclose(small.project(corners), [[-0.5, -0.5], [319.5, 119.5]], atol=1e-9)
    assert small.depth_to_disparity(1.0) == pytest.approx(CAMERA.depth_to_disparity(1.0) / 2)


def test_cropping_shifts_pixels():
    point = np.array([0.2, -0.1, 1.3])
    np.testing.assert_allclose(
        CAMERA.cropped(30, 40, 50, 60).project(point), CAMERA.project(point) - [30, 40]
    )


@pytest.mark.parametrize(
    "fault", [{"width": 0}, {"height": 10**6}, {"fx": -1}, {"cx": np.nan}, {"baseline": 0}]
)
def test_an_impossible_camera_is_refused(fault):
    with pytest.raises(UserError):
        Camera(**(vars(CAMERA) | fault))


@given(seeds)
def test_an_orbiting_camera_looks_at_its_target_from_above(seed):
    rng = np.random.default_rng(seed)
    target, elevation = rng.normal(size=3), rng.uniform(0.1, 1.4)
    world_to_camera = orbit(target, 2.0, rng.uniform(-4, 4), elevation)
    np.testing.assert_allclose(transform_points(world_to_camera, target), [0, 0, 2], atol=1e-9)
    assert invert(world_to_camera)[2, 3] - target[2] == pytest.approx(2 * np.sin(elevation))
    above = ZED2.project(transform_points(world_to_camera, target + np.array([0, 0, 0.1])))
    assert above[0] == pytest.approx(ZED2.cx)
    assert above[1] < ZED2.cy


@pytest.mark.parametrize("step", [1, 2, 5])
def test_a_strided_camera_gives_the_same_points_for_the_pixels_that_are_left(step):
    camera = Camera(23, 17, 30.0, 31.0, 10.2, 8.7)
    depth = np.random.default_rng(0).uniform(0.5, 2, (17, 23))
    points = camera.points(depth)
    assert camera.project(points[3, 7]) == pytest.approx((7, 3), abs=1e-5)
    assert camera.strided(step).points(depth[::step, ::step]) == pytest.approx(points[::step, ::step])
