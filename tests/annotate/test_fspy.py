import io
import json
import struct

import numpy as np
import pytest
from PIL import Image

from primitivepose import calibrate
from primitivepose.annotate.fspy import read_fspy, read_state, stored_solution
from primitivepose.annotate.solving.fspy_solver import solve_state
from primitivepose.dataset.images import decode_image
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import CV_TO_BLENDER, axis_rotation, orbit, rigid
from support.solvers import axis_lines, seen

CAMERA = Camera(640, 480, 480.0, 480.0, 319.5, 239.5)
POSE = orbit((0.3, 0.3, 0), 1.4, 0.6, 0.6, 0.05)


def photo(camera=CAMERA, orientation=1, spot=None):
    image, exif, file = Image.new("L", (camera.width, camera.height)), Image.Exif(), io.BytesIO()
    exif[0x0112] = orientation
    if spot is not None:
        image.putpixel(spot, 255)
    image.save(file, "JPEG", exif=exif, quality=100)
    return file.getvalue()


def state_of(camera=CAMERA, pose=POSE, unit="Meters", distance=0.3, reference=2):
    """What fSpy holds once its handles are put on a square, and 0.3 m is marked off along an axis."""

    def relative(pixels):
        return (np.asarray(pixels) + 0.5) / (camera.width, camera.height)

    def point(pixel):
        return dict(zip("xy", relative(pixel).tolist(), strict=True))

    def lines(segments):
        return {"lineSegments": [[point(end) for end in segment] for segment in segments[:2]]}

    drawn, origin, axis = axis_lines(camera, pose, "xyz"), seen(camera, pose, (0, 0, 0)), np.eye(3)[reference]
    towards = relative(camera.project(pose[:3, reference])) - relative(origin)
    handles = relative(seen(camera, pose, [0.1 * axis, 0.4 * axis])) - relative(origin)
    horizon = camera.project(pose[:3, :2].T)
    return {
        "globalSettings": {"calibrationMode": "TwoVanishingPoints"},
        "calibrationSettingsBase": {
            # An axis is named by the sign that points to its vanishing point, away from the camera.
            "firstVanishingPointAxis": "xPositive" if pose[2, 0] > 0 else "xNegative",
            "secondVanishingPointAxis": "yPositive" if pose[2, 1] > 0 else "yNegative",
            "referenceDistanceAxis": f"{'xyz'[reference]}Positive",
            "referenceDistance": distance,
            "referenceDistanceUnit": unit,
            "cameraData": {"presetId": None, "customSensorWidth": 24, "customSensorHeight": 36},
        },
        "calibrationSettings1VP": {"principalPointMode": "Default", "absoluteFocalLength": 27},
        "calibrationSettings2VP": {"principalPointMode": "Default", "quadModeEnabled": False},
        "controlPointsStateBase": {
            "firstVanishingPoint": lines(drawn["x"]),
            "principalPoint": point((camera.cx, camera.cy)),
            "origin": point(origin),
            "referenceDistanceAnchor": point(origin),
            "referenceDistanceHandleOffsets": (handles @ towards / np.linalg.norm(towards)).tolist(),
        },
        "controlPointsState1VP": {"horizon": {"0": point(horizon[0]), "1": point(horizon[1])}},
        "controlPointsState2VP": {
            "secondVanishingPoint": lines(drawn["y"]),
            "thirdVanishingPoint": lines(drawn["z"]),
        },
    }


def project(folder, state, image=None, version=1):
    text, image = json.dumps(state).encode(), photo() if image is None else image
    path = folder / "küche 1.fspy"
    path.write_bytes(b"fspy" + struct.pack("<III", version, len(text), len(image)) + text + image)
    return path


def export(folder, pose):
    path = folder / "camera.json"
    solution = {"principalPoint": {"x": 0, "y": 0}, "relativeFocalLength": 1.5, "imageWidth": 640}
    solution |= {"imageHeight": 480, "viewTransform": {"rows": (CV_TO_BLENDER @ pose).tolist()}}
    path.write_text(json.dumps(solution), encoding="utf-8-sig")
    return path


def assert_same(solved, camera=CAMERA, pose=POSE):
    assert (solved.camera.width, solved.camera.height) == (camera.width, camera.height)
    np.testing.assert_allclose(solved.camera.matrix, camera.matrix, atol=1e-6)
    np.testing.assert_allclose(solved.world_to_camera, pose, atol=1e-8)


def test_fspys_stored_solutions_are_found_again_from_their_control_points(shared):
    paths = [path for path in (shared / "real/fspy").glob("*.fspy") if "invalid" not in path.name]
    states = [state for state, _ in map(read_state, paths) if state.get("cameraParameters")]
    assert len(states) >= 2
    for state in states:
        camera, pose = stored_solution(state["cameraParameters"])
        again, again_pose = solve_state(state, (camera.width, camera.height))
        np.testing.assert_allclose(again.matrix, camera.matrix, rtol=0, atol=1e-6)
        np.testing.assert_allclose(again_pose, pose, rtol=0, atol=1e-6)


def test_a_portrait_project_from_fspy_gives_its_published_intrinsics_and_its_photo(shared):
    found = read_fspy(shared / "real/fspy/shifted_portrait.fspy")
    camera = found.calibration.camera
    assert (camera.fx, camera.cx + 0.5, camera.cy + 0.5) == pytest.approx(
        (1972.543, 823.387, 1801.734), abs=1e-3
    )
    assert Image.open(io.BytesIO(found.photo)).size == (1728, 2592)


@pytest.mark.parametrize("reference", range(3))
@pytest.mark.parametrize("azimuth", [0.6, 2.3, 3.9, 5.5])
def test_a_project_without_a_solution_is_solved(tmp_path, reference, azimuth):
    pose = orbit((0.3, 0.3, 0), 1.4, azimuth, 0.6)
    found = read_fspy(project(tmp_path, state_of(pose=pose, reference=reference)))
    assert_same(found.calibration, pose=pose)
    assert found.photo == photo() and not found.calibration.notes
    assert found.calibration.focal_interval[0] < 480 < found.calibration.focal_interval[1]


@pytest.mark.parametrize("mode", ["Manual", "FromThirdVanishingPoint"])
def test_rectangle_mode_and_a_shifted_principal_point_work_in_portrait(tmp_path, mode):
    camera = Camera(480, 640, 400.0, 400.0, 200.0, 350.0)
    state = state_of(camera)
    state["calibrationSettings2VP"] = {"principalPointMode": mode, "quadModeEnabled": True}
    del state["controlPointsState2VP"]["secondVanishingPoint"]
    assert_same(read_fspy(project(tmp_path, state, photo(camera))).calibration, camera)


@pytest.mark.parametrize(
    "sensor",
    [{}, {"presetId": "canon_5d"}, {"presetId": "new", "presetData": {"sensorWidth": 36, "sensorHeight": 9}}],
)
def test_one_vanishing_point_takes_the_focal_length_from_the_sensor(tmp_path, sensor):
    state = state_of()
    state["globalSettings"]["calibrationMode"] = "OneVanishingPoint"
    state["calibrationSettingsBase"]["cameraData"] |= sensor | ({"customSensorHeight": 1} if sensor else {})
    assert_same(read_fspy(project(tmp_path, state)).calibration)


@pytest.mark.parametrize(
    ("unit", "distance"),
    {
        "Millimeters": 300,
        "Centimeters": 30,
        "Kilometers": 3e-4,
        "Inches": 30 / 2.54,
        "Feet": 30 / 2.54 / 12,
        "Yards": 30 / 2.54 / 36,
        "Miles": 30 / 2.54 / 63360,
    }.items(),
)
def test_every_unit_comes_out_in_metres(tmp_path, unit, distance):
    assert_same(read_fspy(project(tmp_path, state_of(unit=unit, distance=distance))).calibration)


def test_a_unit_is_given_for_files_that_state_none_and_never_contradicts_a_file(tmp_path):
    assert_same(read_fspy(project(tmp_path, state_of(unit="No unit", distance=30)), "cm").calibration)
    assert_same(read_fspy(export(tmp_path, rigid(POSE[:3, :3], POSE[:3, 3] * 1000)), "mm").calibration)
    assert "no unit" in read_fspy(export(tmp_path, POSE)).calibration.notes[0]
    with pytest.raises(UserError, match="states its unit"):
        read_fspy(project(tmp_path, state_of()), "cm")


@pytest.mark.parametrize(("axis", "quarters"), [(0, 1), (0, 2), (0, 3), (1, 1), (1, 2), (1, 3)])
def test_whichever_axis_was_up_in_fspy_z_comes_out_up(tmp_path, axis, quarters):
    renamed = POSE @ rigid(axis_rotation(axis, quarters * np.pi / 2), (0, 0, 0))
    solved = read_fspy(export(tmp_path, renamed), "m").calibration
    np.testing.assert_allclose(solved.world_to_camera[:, 2:], POSE[:, 2:], atol=1e-9)
    assert np.linalg.det(solved.world_to_camera) == pytest.approx(1) and "taken as up" in solved.notes[0]


def test_a_view_from_straight_above_keeps_its_z_unless_told_otherwise(tmp_path):
    pose = orbit((0, 0.2, 0), 1, 0, np.pi / 2)
    assert_same(read_fspy(export(tmp_path, pose)).calibration, pose=pose)
    assert read_fspy(export(tmp_path, pose), up="y").calibration.height == pytest.approx(0.2)


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_the_camera_is_that_of_the_upright_photo(tmp_path, orientation):
    point = (0.5, 0.1, 0.2)
    image = photo(orientation=orientation, spot=tuple(seen(CAMERA, POSE, point).round().astype(int).tolist()))
    solved = read_fspy(project(tmp_path, state_of(), image), up="z").calibration
    upright = decode_image(image)[..., 0]
    assert upright.shape == (solved.camera.height, solved.camera.width)
    spot = np.unravel_index(upright.argmax(), upright.shape)[::-1]
    np.testing.assert_allclose(seen(solved.camera, solved.world_to_camera, point), spot, atol=0.51)


def test_faulty_files_are_named(tmp_path):
    with pytest.raises(UserError, match="version 2"):
        read_fspy(project(tmp_path, state_of(), version=2))
    with pytest.raises(UserError, match="neither a solution nor a photo"):
        read_fspy(project(tmp_path, state_of(), b""))
    with pytest.raises(UserError, match="it lacks"):
        read_fspy(project(tmp_path, {}))
    with pytest.raises(UserError, match="proper rotation"):
        read_fspy(export(tmp_path, 2 * POSE))
    state = state_of()
    state["controlPointsState2VP"]["secondVanishingPoint"] = state["controlPointsStateBase"][
        "firstVanishingPoint"
    ]
    with pytest.raises(UserError, match="no camera has these vanishing points"):
        read_fspy(project(tmp_path, state))
    path = project(tmp_path, state_of())
    whole = path.read_bytes()
    for length in (0, 3, 9, 16, 200, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(UserError, match=r"cut short|not an fSpy project"):
            read_fspy(path)


@pytest.mark.parametrize(("name", "depth", "to_scale"), [("camera.json", 10, False), ("kitchen", 1.5, True)])
def test_a_json_export_needs_no_ending_and_has_no_scale_at_fspys_default_depth(
    tmp_path, name, depth, to_scale
):
    rows = (CV_TO_BLENDER @ orbit((0, 0, 0), depth, 0.4, 0.6)).tolist()
    solution = {"imageWidth": 640, "imageHeight": 480, "principalPoint": {"x": 0, "y": 0}}
    (tmp_path / name).write_text(
        json.dumps(solution | {"relativeFocalLength": 2, "viewTransform": {"rows": rows}})
    )
    assert calibrate(tmp_path / name).to_scale == to_scale
