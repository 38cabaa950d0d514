import json

import cv2
import numpy as np
import pytest
from typer.testing import CliRunner

from primitivepose.cli.flags import as_flags
from primitivepose.cli.main import build_app
from primitivepose.dataset.frame import camera_to_dict, frame_from_dict, read_frame
from primitivepose.dataset.images import read_image, write_image
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import invert, orbit
from support.solvers import axis_lines, rectangle, run_cli, seen

CAMERA = Camera(640, 480, 500.0, 500.0, 319.5, 239.5)
POSE = orbit((0.5, 0.2, 0), 0.75, 0.5, 0.7)
CORNERS = seen(CAMERA, POSE, rectangle(0.6, 0.4))


def typed(pixels, pattern="{},{}"):
    return " ".join(pattern.format(*pixel) for pixel in np.reshape(pixels, (-1, 2)).tolist()).split()


def calibrate(*words):
    done = CliRunner().invoke(build_app("calibrate"), ["calibrate", *map(str, words)], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return frame_from_dict(json.loads(done.stdout)) if done.stdout else None


@pytest.fixture
def photo(tmp_path):
    write_image(tmp_path / "tisch ü.png", np.zeros((480, 640, 3), np.uint8))
    return tmp_path / "tisch ü.png"


def test_the_authors_frame_gives_their_camera(shared):
    corners = ["658.5,695.4", "1373.7,679.4", "1221.7,317.9", "734.6,325.6"]
    done = run_cli(
        "calibrate",
        shared / "real/tabletop/calibration_frame.png",
        "--corners",
        *corners,
        "--size",
        0.65,
        0.65,
    )
    frame = frame_from_dict(json.loads(done.stdout))
    assert frame.camera.fx == pytest.approx(1073, rel=0.10) and "95 %" in done.stderr
    assert invert(frame.world_to_camera)[2, 3] == pytest.approx(0.749, rel=0.07)


def test_an_fspy_project_is_saved_with_its_photo(shared, tmp_path):
    calibrate(shared / "real/fspy/1 vp control test.fspy", "--out", tmp_path / "a.json")
    frame = read_frame(tmp_path / "a.json")
    assert read_image(tmp_path / frame.files["left"]).shape[:2] == (frame.camera.height, frame.camera.width)


@pytest.mark.parametrize("pattern", ["{},{}", "{}, {}", "({}, {}),", "{},{};"])
def test_corners_are_read_as_people_type_them_even_outside_the_photo(photo, pattern):
    assert CORNERS.min() < 0
    frame = calibrate("--corners", *typed(CORNERS, pattern), "--size", 60, 40, "--unit", "cm", photo)
    np.testing.assert_allclose(frame.world_to_camera, POSE, atol=1e-6)
    assert frame.extra["calibration"]["focal_interval"][0] < 500


def test_vanishing_lines_may_be_given_in_a_row_or_one_by_one(photo):
    lines = axis_lines(CAMERA, POSE, side=0.4)
    words = [
        "--x-lines",
        *typed(lines["x"]),
        "--y-lines",
        *typed(lines["y"][0]),
        "--y-lines",
        *typed(lines["y"][1]),
    ]
    frame = calibrate(photo, *words, "--length", 0.4, "--between", *typed(lines["x"][0]))
    np.testing.assert_allclose(frame.world_to_camera, POSE, atol=1e-6)


def test_one_camera_without_a_baseline_is_enough(photo, tmp_path):
    (tmp_path / "camera.json").write_text(json.dumps(camera_to_dict(CAMERA)))
    words = [photo, "--corners", *typed(CORNERS), "--size", 0.6, 0.4, "--camera", tmp_path / "camera.json"]
    for _ in range(2):
        calibrate(*words, "--out", tmp_path / "frames" / "a.json")
    frame = read_frame(tmp_path / "frames" / "a.json")
    assert frame.camera == CAMERA and frame.files == {"left": "../tisch ü.png"}
    with pytest.raises(UserError, match="also an input"):
        calibrate(*words, "--out", tmp_path / "camera.json")


def test_clicks_on_a_raw_photo_are_undistorted(photo, tmp_path):
    distortion, pose = np.array([-0.2, 0.05, 0, 0, 0]), orbit((0.3, 0.2, 0), 0.9, 0.5, 0.7)
    storage = cv2.FileStorage(str(tmp_path / "lens.yml"), cv2.FILE_STORAGE_WRITE)
    storage.write("camera_matrix", CAMERA.matrix)
    storage.write("distortion_coefficients", distortion)
    storage.release()
    turn = cv2.Rodrigues(pose[:3, :3])[0]
    corners = cv2.projectPoints(rectangle(0.6, 0.4), turn, pose[:3, 3], CAMERA.matrix, distortion)[0]
    frame = calibrate(
        photo, "--corners", *typed(corners), "--size", 0.6, 0.4, "--camera", tmp_path / "lens.yml"
    )
    np.testing.assert_allclose(frame.world_to_camera, pose, atol=1e-5)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "--corners with --size"),
        (["--corners", *typed(CORNERS)], "--corners with --size"),
        (["--corners", *typed(CORNERS[:3]), "--size", 1, 1], "has 3 point"),
        (["--corners", "1,5,2,5", *typed(CORNERS[:3]), "--size", 1, 1], "decimal points"),
        (["--corners", *typed(CORNERS), "--size", 600, 400], "give --unit"),
        (["--corners", *typed(CORNERS), "--size", 0.6, 0.4, "--camera", "zed2"], "896x512"),
        (["--corners", *typed(CORNERS), "--size", 0.6, 0.4, "--upright"], "--corners with --size"),
        (["--corners", *typed(CORNERS), "--size", 0.6, 0.4, "--rescale"], "of a --camera"),
    ],
)
def test_a_mistake_names_its_cure(photo, words, message):
    with pytest.raises(UserError) as refusal:
        calibrate(photo, *words)
    assert message in as_flags(str(refusal.value))
