import cv2
import numpy as np
import pytest

from primitivepose.annotate.rectangle import solve_rectangle
from primitivepose.annotate.solving.snapping import snap_corner
from primitivepose.dataset.images import read_image

CORNERS = np.array([[60.3, 250.7], [340.6, 221.2], [290.1, 70.4], [101.8, 48.9]])


def sheet(rng, border=0.0):
    """A noisy, slightly blurred photo of a white quadrilateral, perhaps with a black rim, on brown."""
    y, x = (np.mgrid[:1200, :1600] + 0.5) / 4 - 0.5
    sides = np.roll(CORNERS, -1, axis=0) - CORNERS
    sides /= np.linalg.norm(sides, axis=1, keepdims=True)
    depth = np.min(
        [(x - a) * dy - (y - b) * dx for (a, b), (dx, dy) in zip(CORNERS, sides, strict=True)], axis=0
    )
    fine = np.array([(160, 120, 80), (20, 20, 20), (235, 235, 240)], np.float32)[
        (depth > 0) + 1 * (depth > border)
    ]
    photo = cv2.GaussianBlur(cv2.resize(fine, (400, 300), interpolation=cv2.INTER_AREA), (0, 0), 0.7)
    return (photo + rng.normal(0, 3, photo.shape)).clip(0, 255).astype(np.uint8)


def snapped(photo, clicks):
    return np.array([snap_corner(photo, clicks, index) for index in range(4)])


@pytest.mark.parametrize(("border", "carelessness"), [(0, 2.5), (6, 1.5)])
def test_careless_clicks_land_within_a_fifth_of_a_pixel(border, carelessness):
    rng = np.random.default_rng(0)
    photo = sheet(rng, border)
    for _ in range(25):
        clicks = CORNERS + rng.uniform(-carelessness, carelessness, (4, 2))
        assert np.linalg.norm(snapped(photo, clicks) - CORNERS, axis=1).max() < 0.2


def test_clicks_stay_where_there_is_no_corner():
    rng = np.random.default_rng(0)
    photo, noise = sheet(rng), rng.normal(128, 12, (300, 400, 3)).astype(np.uint8)
    for image, clicks in (
        (noise, CORNERS),
        (photo, CORNERS + 20),
        (photo, CORNERS * 3),
        (photo, CORNERS * 0),
    ):
        assert (snapped(image, clicks) == clicks).all()


def test_snapped_corners_of_the_authors_frame_give_their_camera(shared):
    clicks = np.array([(658.5, 695.4), (1373.7, 679.4), (1221.7, 317.9), (734.6, 325.6)])
    corners = snapped(read_image(shared / "real" / "tabletop" / "calibration_frame.png"), clicks)
    solved = solve_rectangle(corners, (0.65, 0.65), (1920, 1080))
    assert abs(solved.camera.fx / 1073 - 1) < 0.1 and abs(solved.height / 0.749 - 1) < 0.07
