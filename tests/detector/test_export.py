"""The ONNX file against torch, and the Python examples of docs/detect.md."""

import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
import pytest
import torch

from primitivepose.detector.checkpoints import new_model, save_model
from primitivepose.detector.detector import Detector
from primitivepose.detector.export import export_onnx
from primitivepose.detector.onnx.graph import DepthGraph, PairGraph, shrunk
from primitivepose.generator.raycast.render import render_views
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.iou import iou_matrix, pack_arrays
from primitivepose.geometry.transforms import axis_rotation, rigid
from primitivepose.stereo.rig import load_camera
from support.cameras import write_camera
from support.detect import VGA, bare, primitivepose, raw_photo, table_scene, zed_conf

PAGE = (Path(__file__).parents[2] / "docs" / "detect.md").read_text(encoding="utf-8")
CAMERA = Camera(640, 480, 420.0, 421.0, 325.0, 236.0, baseline=0.12)
INTRINSICS = np.float32([CAMERA.fx, CAMERA.fy, CAMERA.cx, CAMERA.cy])


def sensed(scene, roll=0.0):
    """Depth with holes of both kinds."""
    pose = rigid(axis_rotation(2, roll), 0) @ scene.world_to_camera
    depth = render_views(replace(scene, camera=CAMERA, world_to_camera=pose)).depth
    depth[100:130, 50:200], depth[np.random.default_rng(0).random(depth.shape) < 0.02] = 0, np.nan
    return depth


def exact_detector(**options):
    detector = Detector(device="cpu", **options)
    detector.model.float32_only, detector.matcher.dtype = True, torch.float32
    return detector


def assert_same_boxes(outputs, objects, least):
    """Returns each object's row. A sphere's rotation is arbitrary, and like scores may change places."""
    score, translation, rotation, size = (np.asarray(part, float) for part in outputs[:4])
    count = (score > 0).sum()
    assert len(score) == 48 and (np.diff(score) <= 0).all() and count == len(objects) >= 5
    found = pack_arrays(rotation[:count], translation[:count], size[:count])
    ious = iou_matrix(objects, found, [obj.symmetry for obj in objects])
    assert ious.max(axis=1).min() > least
    return ious.argmax(axis=1)


def test_the_file_from_depth_and_the_manuals_examples_give_the_detectors_boxes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert export_onnx("detector.onnx", (640, 480)) < 1e-3
    assert str(Path(__file__).parents[2]).encode() not in Path("detector.onnx").read_bytes()
    scene, detector = table_scene()[0], exact_detector()
    depth = sensed(scene)

    session = onnxruntime.InferenceSession("detector.onnx")
    for nothing in (sensed(bare(scene)), depth * np.nan, np.zeros_like(depth)):
        assert not session.run(["score"], {"depth": nothing, "intrinsics": INTRINSICS})[0].any()
    square = replace(CAMERA, fy=CAMERA.fx)  # Other pixels are resampled to square ones only by `Detector`.
    for turns in range(4):
        rolled = sensed(scene, roll=turns * np.pi / 2)
        outputs = session.run(None, {"depth": rolled, "intrinsics": INTRINSICS[[0, 0, 2, 3]]})
        assert_same_boxes(outputs, detector(depth=rolled, camera=square).objects, 0.98)
    count = (session.run(["score"], {"depth": depth, "intrinsics": INTRINSICS})[0] > 0).sum()

    Path("SN21558623.conf").write_text(zed_conf())
    write_camera(Path("camera.yaml"), CAMERA)
    left, right = np.hsplit(raw_photo(scene), 2)
    names = {"left": left, "right": right, "metres": depth, "K": CAMERA.matrix}
    names |= dict(zip(("fx", "fy", "cx", "cy"), INTRINSICS, strict=True))
    names["millimetres"] = np.nan_to_num(depth * 1000).astype(np.uint16)
    zed = load_camera("SN21558623.conf", VGA)
    names["pixels"] = zed.depth_to_disparity(render_views(replace(scene, camera=zed)).depth)
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        if "pair.onnx" not in example:
            exec(example, names)
    assert names["frame"].camera == zed and len(names["boxes"]) >= 7

    # `Detector` samples these pixels on another grid, so the boxes are alike and not equal. The size of an
    # object that is mostly outside the image is a guess, which only the same grid repeats, as above.
    sure = [obj for obj in Detector()(depth=depth, camera=CAMERA).objects if obj.score > 0.5]
    sure = [obj for obj in sure if 0 < CAMERA.project(obj.translation)[0] < CAMERA.width]
    boxes = pack_arrays(*(names[key][:count].astype(float) for key in ("rotation", "translation", "size")))
    ious = iou_matrix(sure, boxes, [obj.symmetry for obj in sure]).max(axis=1)
    assert len(sure) >= 5 and ious.min() > 0.8 and len(names["centres"]) == count


ROBOT = """
import sys
import numpy as np, onnxruntime
session, views = onnxruntime.InferenceSession("pair.onnx"), np.load("views.npy")
for i, (left, right) in enumerate(views):
    np.savez(f"{i}.npz", *session.run(None, {"left": left, "right": right}))
assert not {"torch", "cv2", "primitivepose"} & set(sys.modules)
print(session.get_modelmeta().custom_metadata_map["camera"])
"""


def test_the_file_from_a_pair_gives_the_detectors_boxes_and_masks_with_no_torch(tmp_path):
    camera = Camera(500, 350, 330.0, 330.0, 247.0, 176.0, baseline=0.1)
    write_camera(tmp_path / "camera.yaml", camera)
    done = primitivepose("export-onnx --camera camera.yaml --out pair.onnx", tmp_path)
    assert done.returncode == 0, done.stderr
    assert str(Path(__file__).parents[2]).encode() not in (tmp_path / "pair.onnx").read_bytes()
    scene = replace(table_scene()[0], camera=camera)
    poses = [rigid(axis_rotation(2, roll), 0) @ scene.world_to_camera for roll in (0, np.pi / 2)]
    pairs = [render_views(replace(scene, world_to_camera=pose))[:2] for pose in poses]
    np.save(tmp_path / "views.npy", [*pairs, np.zeros_like(pairs[0])])
    said = subprocess.run([sys.executable, "-c", ROBOT], cwd=tmp_path, capture_output=True, text=True)
    assert not said.stderr and Camera(**json.loads(said.stdout)) == camera
    *results, black = (list(np.load(tmp_path / f"{i}.npz").values()) for i in range(3))

    assert not black[0].any() and not black[5].any()
    for pair, (*boxes, instances, depth) in zip(pairs, results, strict=True):
        expected = exact_detector().segment(*pair, camera)
        assert np.isclose(depth, expected.depth, rtol=1e-3, equal_nan=True).mean() > 0.999
        for obj, row in zip(expected.objects, assert_same_boxes(boxes, expected.objects, 0.95), strict=True):
            theirs, ours = expected.mask(obj), instances == row + 1
            assert (theirs & ours).sum() > 0.97 * (theirs | ours).sum()


def test_a_pairs_graph_searches_negative_disparity_where_the_camera_has_doffs():
    camera = Camera(320, 200, 250.0, 250.0, 160.0, 100.0, baseline=0.1, doffs=40.0)
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (200, 335, 3), np.uint8), (0, 0), 1)
    detector = exact_detector()
    graph = PairGraph(DepthGraph(detector.model, camera, 4, None, True), detector.matcher, camera, -40, 100)
    with torch.no_grad():
        depth = graph(torch.tensor(texture[:, 15:]), torch.tensor(texture[:, :-15]))[-1]
    assert depth.shape == (200, 320) and depth.nanmedian() == pytest.approx(25 / (40 - 15), rel=0.01)


@pytest.mark.parametrize("size", [(30, 41), (47, 65), (9, 20)])
def test_a_large_view_is_shrunk_as_opencv_does_it(size):
    view = np.random.default_rng(0).integers(0, 256, (50, 70, 3), np.uint8)
    expected = cv2.resize(view, size[::-1], interpolation=cv2.INTER_AREA)
    assert np.abs(shrunk(torch.from_numpy(view), size).numpy().astype(int) - expected).max() <= 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "`size=` for a file that takes depth"),
        ({"size": (64, 64), "nearest": 0.2}, "are for pairs"),
        ({"camera": replace(CAMERA, baseline=None)}, "no baseline"),
        ({"camera": CAMERA, "size": (320, 240)}, "640x480"),
        ({"camera": CAMERA, "nearest": 0}, "distance in metres"),
        ({"camera": CAMERA, "matcher_weights": "aanet.pth"}, "published matchers"),
    ],
)
def test_options_that_do_not_go_together_are_refused(tmp_path, options, cause):
    with pytest.raises(UserError, match=cause):
        export_onnx(tmp_path / "a.onnx", **options)


def test_the_papers_model_is_refused_by_name(tmp_path):
    save_model(tmp_path / "paper.safetensors", new_model("paper"))
    with pytest.raises(UserError, match="paper preset"):
        export_onnx(tmp_path / "a.onnx", (640, 480), tmp_path / "paper.safetensors")
