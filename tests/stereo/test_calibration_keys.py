"""With keys dropped, added, renamed and reordered, a file gives the same rig or is refused."""

import configparser
import json
import random
from dataclasses import astuple
from functools import partial

import numpy as np
import pytest
import yaml

from primitivepose.geometry.errors import UserError
from primitivepose.stereo.rig import load_rig
from support import camera_files as files
from support.camera_files import P1, P2, R1, R2, Q, flat, lines_text, save_all
from support.cameras import D1, D2, K1, K2, SIZE, R, T


def zed(**sections):
    parser = configparser.ConfigParser()
    parser.read_string(files.zed_text())
    return {name: dict(parser[name]) for name in parser.sections()} | sections


def matrices(**values):
    return {key: flat(value) for key, value in values.items()}


def echo(message):
    return yaml.safe_dump(message, sort_keys=False, default_flow_style=None) + "---\n"


RATIONAL = {"k1": -0.9, "k2": 2.2, "k3": 0.15, "k4": -0.8, "k5": 2.1, "k6": 0.3, "p1": 1e-3, "p2": 2e-3}
FISHEYE = {"distortion_model": "equidistant", "d": [0.3, 0.1, 0.05, 0.01]}
PLAIN = {"width": 320, "height": 240, "fx": 300.5, "fy": 301.5, "cx": 162.5, "cy": 118.5}
PPX = {key.replace("c", "pp"): value for key, value in PLAIN.items()}
CHAIN = yaml.safe_load(files.kalibr_text(T_cn_cnm1=files.rigid(R, T).tolist()))
MIDDLEBURY = matrices(cam0=K1, cam1=K1 + np.eye(3, k=2) * 20) | {"doffs": 20, "baseline": 80.5, "ndisp": 64}

# The files of each format, how they are written, and the keys that it does without: leaving one of those
# out gives the correct file of another rig, which no reader can tell.
FORMATS = {
    "zed": ([zed()], lines_text, []),
    "zed 2": ([zed(LEFT_DISTO=RATIONAL, RIGHT_DISTO=RATIONAL)], lines_text, []),
    "ros files": ([yaml.safe_load(files.ros_text(side)) for side in ("left", "right")], json.dumps, []),
    "ros messages": ([files.message("left"), files.message("right")], echo, []),
    "ros fisheye": ([files.message("left", **FISHEYE)], json.dumps, []),
    "oak messages": ([files.message("left", p=flat(P2)), files.message("right", p=flat(P1))], json.dumps, []),
    "opencv": (
        [matrices(M1=K1, D1=D1, M2=K2, D2=D2), matrices(R=R, T=T, R1=R1, R2=R2, P1=P1, P2=P2, Q=Q)],
        json.dumps,
        [],
    ),
    "opencv sections": (
        [{"left": matrices(K=K1, D=D1), "right": matrices(K=K2, D=D2)} | matrices(R=R, T=T * 1000)],
        json.dumps,
        [],
    ),
    "opencv single": ([matrices(camera_matrix=K1, dist_coeffs=D1, image_size=SIZE)], json.dumps, []),
    "kalibr": ([CHAIN], json.dumps, ["cam1"]),
    "euroc": ([files.euroc("left"), files.euroc("right")], json.dumps, []),
    "oak": ([files.oak()], json.dumps, []),
    "realsense viewer": ([files.realsense_viewer()], json.dumps, []),
    "realsense": ([PPX | {"model": "brown_conrady", "coeffs": flat(D1)}], json.dumps, []),
    "kitti": ([files.kitti([2, 3])], partial(lines_text, mark=": "), []),
    "middlebury": ([MIDDLEBURY], lines_text, []),
    "open3d": ([{"width": 320, "height": 240} | matrices(intrinsic_matrix=K1.T)], json.dumps, []),
    "bop": ([matrices(cam_K=K1) | {"depth_scale": 0.1}], json.dumps, []),
    "ours": ([PLAIN | {"baseline": 8.5, "doffs": 3.5, "unit": "cm"}], json.dumps, ["baseline", "doffs"]),
    "sections": ([{"color": PLAIN | {"baseline": 0.08}, "depth": PLAIN}], json.dumps, ["baseline", "color"]),
}
HARMLESS = {
    "serial_number": 1234,
    "comment": "lab",
    "fps": 29.97,
    "rms_error": 0.31,
    "operator": "me",
    "k7": 0,
}
GEOMETRIC = {"skew": 4.5, "k9": -0.1, "crop": [8, 16], "lens_shift": 3, "image_scale": 0.5, "kappa": 0.02}


def outcome(folder, documents, write):
    """The numbers that tell one rig from another, or None for a refusal."""
    try:
        rig = load_rig(save_all(folder, *map(write, documents)), SIZE)
    except UserError as error:
        assert "\n" not in str(error)
        return None
    pixels = [rig.raw_pixels(np.array([[9.0, 7], [250, 200]]), eye) for eye in range(len(rig.lenses))]
    numbers = [value or 0 for camera in (rig.camera, rig.stated or rig.camera) for value in astuple(camera)]
    return pytest.approx([*numbers, *flat(pixels)], abs=1e-6)


def mappings(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from mappings(item)


def shuffled(value, rng):
    """A copy with the keys of every mapping in another order."""
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list) else value


@pytest.mark.parametrize("name", FORMATS)
def test_a_dropped_or_renamed_key_never_gives_another_rig(tmp_path, name):
    (documents, write, optional), rng = FORMATS[name], random.Random(name)
    documents = json.loads(json.dumps(documents))
    expected = outcome(tmp_path, documents, write).expected
    for mapping in list(mappings(documents)):
        for key in list(mapping):
            value, cut = mapping.pop(key), rng.randrange(len(key))
            names = rng.sample(
                [
                    new
                    for new in (f"my_{key}", f"{key}x", f"{key[:cut]}z{key[cut + 1 :]}", "other")
                    if new not in (key, *mapping)
                ],
                2,
            )
            for change in ([] if key in optional else [{}]) + [{new: value} for new in names]:
                mapping.update(change)
                found = outcome(tmp_path, shuffled(documents, rng), write)
                assert found is None or found == expected, (key, change)
                for new in change:
                    del mapping[new]
            mapping[key] = value


@pytest.mark.parametrize("name", FORMATS)
def test_an_added_key_is_passed_over_only_if_it_is_harmless(tmp_path, name):
    (documents, write, _), rng = FORMATS[name], random.Random(name)
    expected = outcome(tmp_path, documents, write).expected
    assert (
        outcome(tmp_path, shuffled([document | HARMLESS for document in documents], rng), write) == expected
    )
    for key, value in GEOMETRIC.items():
        assert (
            outcome(tmp_path, shuffled([*documents[:-1], documents[-1] | {key: value}], rng), write) is None
        )


@pytest.mark.parametrize(
    "added",
    [
        {"distortion_terms": [-0.2, 0.1, 0, 0]},
        {"lens_terms": [-0.2, 0.1]},
        {"extrinsics": {"baseline": 0.06}},
        {"decimation": 2},
        {"flip": "horizontal"},
        {"model": "equirectangular"},
        {"width": 240, "height": 320},
    ],
    ids=str,
)
def test_what_looks_harmless_and_is_not_is_refused(added):
    with pytest.raises(UserError):
        load_rig(PLAIN | added)
    assert load_rig(PLAIN | {"decimation": 1, "distortion_error": [0.1, 0.2], "rms": 0.3}).camera.fx == 300.5


@pytest.mark.parametrize("keys", [("im_width", "im_height"), ("res_x", "res_y"), ("xres", "yres")])
def test_the_size_is_read_under_other_names(keys):
    renamed = dict(zip([*keys, "fx", "fy", "cx", "cy"], PLAIN.values(), strict=True))
    assert load_rig(renamed).camera == load_rig(PLAIN).camera


@pytest.mark.parametrize("key", ["extrinsics", "depth_to_color"])
def test_one_camera_is_chosen_from_a_file_with_the_pose_between_them(tmp_path, key):
    pose = {"rotation": flat(np.eye(3)), "translation": [0.015, 0, 0]}
    (tmp_path / "c.json").write_text(json.dumps({"color": PPX | {"fx": 400}, "depth": PPX, key: pose}))
    assert load_rig(f"{tmp_path}/c.json:depth").camera == load_rig(PPX).camera
    with pytest.raises(UserError, match="color, depth"):
        load_rig(tmp_path / "c.json")
