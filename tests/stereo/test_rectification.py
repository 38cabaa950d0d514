import cv2
import numpy as np
import pytest

from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import rigid
from primitivepose.stereo.calibration.lens import Lens
from primitivepose.stereo.matching import match_pair
from primitivepose.stereo.pair_check import prepare_pair
from primitivepose.stereo.rectification import rectify_pair, undistort_single
from primitivepose.stereo.sgbm import Sgbm
from support.cameras import D1, D2, K1, K2, SIZE, R, T, photograph, plane_distance

FISHEYE = np.array([0.03, -0.01, 0.004, -0.001])
RAYS = np.random.default_rng(0).uniform((-1, -1, 1), (1, 1, 2), (50, 3))


def test_the_fisheye_model_is_opencvs():
    expected = cv2.fisheye.projectPoints(RAYS[None], np.zeros(3), np.zeros(3), K1, FISHEYE)[0][0]
    np.testing.assert_allclose(Lens(K1, model="fisheye", shape=tuple(FISHEYE)).project(RAYS), expected)


def unproject(model, shape, x, y):
    """The closed-form inverses in Usenko, Demmel and Cremers, The Double Sphere Camera Model (2018)."""
    r2 = x * x + y * y
    if model == "fov":
        return x, y, np.sqrt(r2) * 2 * np.tan(shape[0] / 2) / np.tan(np.sqrt(r2) * shape[0])
    xi, alpha, beta = {"omni": (*shape, 0, 1), "ds": (*shape, 1), "eucm": (0, *shape)}[model]
    z = (1 - beta * alpha**2 * r2) / (alpha * np.sqrt(1 - (2 * alpha - 1) * beta * r2) + 1 - alpha)
    scale = (z * xi + np.sqrt(z * z + (1 - xi**2) * r2)) / (z * z + r2)
    return scale * x, scale * y, scale * z - xi


@pytest.mark.parametrize(
    ("model", "shape"), [("fov", (0.9,)), ("omni", (0.8,)), ("ds", (-0.2, 0.6)), ("eucm", (0.6, 1.1))]
)
def test_each_wide_model_is_undone_by_its_inverse(model, shape):
    x, y, z = unproject(model, shape, *Lens(np.eye(3), model=model, shape=shape).project(RAYS).T)
    np.testing.assert_allclose(np.c_[x / z, y / z], RAYS[:, :2] / RAYS[:, 2:])


@pytest.mark.parametrize("fisheye", [False, True])
def test_a_raw_pair_gives_the_true_distance_of_a_plane_from_valid_pixels_only(fisheye):
    terms = (FISHEYE, FISHEYE) if fisheye else (D1, D2)
    lenses = tuple(
        Lens(matrix, model="fisheye", shape=tuple(own)) if fisheye else Lens(matrix, own)
        for matrix, own in zip((K1, K2), terms, strict=True)
    )
    rig = rectify_pair(lenses, rigid(R, T), SIZE)
    views = photograph(K1, terms[0], fisheye=fisheye), photograph(K2, terms[1], (R, T), fisheye=fisheye)
    pair = prepare_pair(*views, rig)
    assert pair.was_raw and pair.alignment.row_error < 0.1
    assert plane_distance(match_pair(pair, Sgbm()).depth, rig.camera) == pytest.approx(0.8, rel=0.01)
    pixels = np.mgrid[:320, :240:239].reshape(2, -1).T
    raw = np.concatenate([rig.raw_pixels(pixels, eye) for eye in (0, 1)])
    assert -2 < min(raw.min(), (np.subtract(SIZE, 1) - raw).min()) < 2


def test_points_are_undistorted_as_the_image_is():
    rig = undistort_single(Lens(K1, D1), SIZE)
    image = np.zeros((240, 320), np.float32)
    image[40, 60] = 1
    moments = cv2.moments(rig.undistort(cv2.GaussianBlur(image, (0, 0), 2)))
    centre = moments["m10"] / moments["m00"], moments["m01"] / moments["m00"]
    np.testing.assert_allclose(rig.undistort_points([[60, 40]]), [centre], atol=0.05)


def test_cameras_that_share_no_view_are_refused():
    away = cv2.Rodrigues(np.array([0.95, 0, 0]))[0]
    with pytest.raises(UserError, match="no rectified view"):
        rectify_pair((Lens(K1, D1), Lens(K2, D2)), rigid(away, T), SIZE)
