"""The test rig in the words of each maker's calibration file."""

import json
from dataclasses import astuple

import numpy as np
import pytest
import yaml

from primitivepose.geometry.camera import Camera
from primitivepose.geometry.transforms import invert, rigid
from support.cameras import BASELINE, D1, D2, K1, K2, ROTATION_VECTOR, SIZE, R, T, opencv_rectification

R1, R2, P1, P2, Q = opencv_rectification()
EYES = {"left": (K1, D1, R1, P1), "right": (K2, D2, R2, P2)}
EXPECTED = Camera(*SIZE, P1[0, 0], P1[1, 1], P1[0, 2], P1[1, 2], BASELINE)


def assert_is_the_rig(rig):
    assert astuple(rig.camera) == pytest.approx(astuple(EXPECTED), abs=1e-3)
    for lens, rotation, expected in zip(rig.lenses, rig.rotations, EYES.values(), strict=True):
        np.testing.assert_allclose(lens.matrix, expected[0])
        np.testing.assert_allclose(lens.distortion[:5], expected[1])
        np.testing.assert_allclose(rotation, expected[2], atol=1e-6)


def zed_text(mode="TEST"):
    lines = []
    for side, (matrix, distortion, _, _) in EYES.items():
        values = [*matrix[(0, 1, 0, 1), (0, 1, 2, 2)], *distortion]
        keys = ["fx", "fy", "cx", "cy", "k1", "k2", "p1", "p2", "k3"]
        lines += [
            f"[{side.upper()}_CAM_{mode}]",
            *(f"{k}={v}" for k, v in zip(keys, values, strict=True)),
            "",
        ]
    lines += ["[STEREO]", f"Baseline={-T[0] * 1000}", f"TY={T[1] * 1000}", f"TZ={T[2] * 1000}"]
    return "\n".join(
        lines + [f"{k}_{mode}={v}" for k, v in zip(("RX", "CV", "RZ"), ROTATION_VECTOR, strict=True)]
    )


def ros_text(side, **changes):
    keys = "camera_matrix", "distortion_coefficients", "rectification_matrix", "projection_matrix"
    info = {"image_width": 320, "image_height": 240, "camera_name": side, "distortion_model": "plumb_bob"}
    for key, value in (dict(zip(keys, EYES[side], strict=True)) | changes).items():
        value = np.atleast_2d(value)
        info[key] = {"rows": len(value), "cols": value.shape[1], "data": value.ravel().tolist()}
    return yaml.safe_dump(info, default_flow_style=None)


def kalibr_text(**second):
    chain = {
        f"cam{index}": {
            "camera_model": "pinhole",
            "intrinsics": matrix[(0, 1, 0, 1), (0, 1, 2, 2)].tolist(),
            "distortion_model": "radtan",
            "distortion_coeffs": distortion.tolist(),
            "resolution": list(SIZE),
            "T_cam_imu": (pose @ rigid(R2, (1, 2, 3))).tolist(),
        }
        for index, (matrix, distortion, pose) in enumerate([(K1, D1, np.eye(4)), (K2, D2, rigid(R, T))])
    }
    chain["cam1"] |= second
    return yaml.safe_dump(chain, default_flow_style=None)


def flat(matrix):
    return np.ravel(matrix).tolist()


def message(side, frame_id=None, **changes):
    """A `CameraInfo` message of ROS 2."""
    header = {"stamp": {"sec": 100, "nanosec": 5}, "frame_id": frame_id or f"{side}_optical_frame"}
    info = {"header": header, "height": 240, "width": 320, "distortion_model": "plumb_bob"}
    info |= dict(zip("kdrp", map(flat, EYES[side]), strict=True))
    roi = {"x_offset": 0, "y_offset": 0, "height": 0, "width": 0, "do_rectify": False}
    return info | {"binning_x": 0, "binning_y": 0, "roi": roi} | changes


def euroc(side):
    camera = yaml.safe_load(kalibr_text())["cam0" if side == "left" else "cam1"]
    pose = {"cols": 4, "rows": 4, "data": flat(invert(np.array(camera.pop("T_cam_imu"))))}
    camera["distortion_coefficients"] = camera.pop("distortion_coeffs")
    return camera | {"sensor_type": "camera", "comment": "MT9M034", "rate_hz": 20, "T_BS": pose}


def oak(size=SIZE, zoom=1):
    """An EEPROM whose extrinsics lead from the left camera to the right one, and on to the colour camera."""

    def camera(matrix, distortion, rotation, translation, following):
        extrinsics = {"rotationMatrix": rotation, "translation": dict(zip("xyz", translation, strict=True))}
        extrinsics |= {"specTranslation": {"x": -7.5, "y": 0, "z": 0}, "toCameraSocket": following}
        lens = {
            "intrinsicMatrix": (matrix * [[zoom], [zoom], [1]]).tolist(),
            "cameraType": 0,
            "lensPosition": 135,
        }
        lens |= {"distortionCoeff": flat(distortion) + [0] * 9, "specHfovDeg": 71.86}
        return lens | {"width": size[0], "height": size[1], "extrinsics": extrinsics}

    cameras = [
        [2, camera(K2, D2, np.eye(3).tolist(), (3.75, 0, 0), 0)],
        [0, camera(K1 * [[1.1], [1.1], [1]], D1 * 0, [], (0, 0, 0), -1)],
        [1, camera(K1, D1, R.tolist(), flat(T * 100), 2)],
    ]
    stereo = {"leftCameraSocket": 1, "rightCameraSocket": 2}
    stereo |= {"rectifiedRotationLeft": R1.tolist(), "rectifiedRotationRight": R2.tolist()}
    return {"boardName": "OAK-D", "batchTime": 0, "cameraData": cameras, "stereoRectificationData": stereo}


def kitti(indices):
    """The projections of a grey and a colour pair, whose baselines are 0.54 and 0.5 m."""
    shifts = [0, -0.54, 0.06, -0.44]
    return {
        f"P{i}": flat([[300, 0, 160, 300 * shifts[i]], [0, 300, 120, 0.2], [0, 0, 1, 0]]) for i in indices
    }


def realsense_viewer():
    table = {"baseline": -50.05, "intrinsic_left.x.x": 0.497, "world2right_rot.x.z": -0.0017}
    modes = [(640, 640, 641, 358, 1280, 720), (192, 192, 161, 119, 320, 240), (0, 0, 0, 0, 640, 400)]
    for index, values in enumerate(modes):
        keys = (f"rectified.{index}.{key}" for key in ("fx", "fy", "ppx", "ppy", "width", "height"))
        table |= dict(zip(keys, values, strict=True))
    return {key: str(value) for key, value in table.items()}


def lines_text(document, mark="="):
    """A document as lines of `key=value`, with a section for each mapping in it."""
    text = ""
    for key, value in sorted(document.items(), key=lambda item: isinstance(item[1], dict)):
        if isinstance(value, dict):
            text += f"[{key}]\n{lines_text(value)}"
        else:
            text += f"{key}{mark}{' '.join(map(str, np.ravel(value)))}\n"
    return text


def save_all(folder, *contents):
    """Texts, or documents as JSON, in the files 0.txt, 1.txt..."""
    paths = [folder / f"{index}.txt" for index in range(len(contents))]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
    return paths
