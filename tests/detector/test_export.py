"""The ONNX file against torch, and the Python examples of docs/detect.md."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from primitivepose.detector.checkpoints import new_model, save_model
from primitivepose.detector.detector import Detector
from primitivepose.detector.export import export_onnx, onnx_graph
from primitivepose.detector.voting.inference.postprocessing import SHAPES
from primitivepose.generator.raycast.render import render_views
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.iou import iou_matrix, pack_arrays
from primitivepose.geometry.shapes import SHAPE_SYMMETRY
from primitivepose.geometry.transforms import axis_rotation, rigid
from primitivepose.stereo.rig import load_camera
from support.cameras import write_camera
from support.detect import VGA, bare, raw_photo, table_scene, zed_conf

PAGE = (Path(__file__).parents[2] / "docs" / "detect.md").read_text(encoding="utf-8")
CAMERA = Camera(640, 480, 420.0, 421.0, 325.0, 236.0, baseline=0.12)
INTRINSICS = np.float32([CAMERA.fx, CAMERA.fy, CAMERA.cx, CAMERA.cy])


def sensed(scene, roll=0.0):
    """Depth with holes of both kinds."""
    pose = rigid(axis_rotation(2, roll), 0) @ scene.world_to_camera
    depth = render_views(replace(scene, camera=CAMERA, world_to_camera=pose)).depth
    depth[100:130, 50:200], depth[np.random.default_rng(0).random(depth.shape) < 0.02] = 0, np.nan
    return depth


def packed(outputs, count):
    return pack_arrays(*(np.asarray(outputs[i][:count], float) for i in (2, 1, 3)))


def test_the_exported_file_and_the_manuals_examples_give_the_detectors_boxes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert export_onnx("detector.onnx", (640, 480)) < 1e-3
    assert str(Path(__file__).parents[2]).encode() not in Path("detector.onnx").read_bytes()
    scene = table_scene()[0]
    depth = sensed(scene)

    session = onnxruntime.InferenceSession("detector.onnx")
    for nothing in (sensed(bare(scene)), depth * np.nan, np.zeros_like(depth)):
        assert not session.run(["score"], {"depth": nothing, "intrinsics": INTRINSICS})[0].any()
    outputs = session.run(None, {"depth": depth, "intrinsics": INTRINSICS})
    count = (outputs[0] > 0).sum()
    by_torch = onnx_graph((640, 480))(torch.from_numpy(depth), torch.from_numpy(INTRINSICS))
    assert (by_torch[0] > 0).sum() == count
    # A sphere's rotation is arbitrary, and boxes of like scores may change places.
    symmetries = [SHAPE_SYMMETRY[SHAPES[shape]] for shape in outputs[4][:count]]
    assert iou_matrix(packed(outputs, count), packed(by_torch, count), symmetries).max(axis=1).min() > 0.95

    sideways = session.run(None, {"depth": sensed(scene, roll=np.pi / 2), "intrinsics": INTRINSICS})
    expected = Detector()(depth=sensed(scene, roll=np.pi / 2), camera=CAMERA).objects[:3]
    found = packed(sideways, (sideways[0] > 0).sum())
    assert iou_matrix(expected, found, [obj.symmetry for obj in expected]).max(axis=1).min() > 0.8

    Path("SN21558623.conf").write_text(zed_conf())
    write_camera(Path("camera.yaml"), CAMERA)
    left, right = np.hsplit(raw_photo(scene), 2)
    names = {"left": left, "right": right, "metres": depth, "K": CAMERA.matrix}
    names |= dict(zip(("fx", "fy", "cx", "cy"), INTRINSICS, strict=True))
    names["millimetres"] = np.nan_to_num(depth * 1000).astype(np.uint16)
    zed = load_camera("SN21558623.conf", VGA)
    names["pixels"] = zed.depth_to_disparity(render_views(replace(scene, camera=zed)).depth)
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(example, names)
    assert names["frame"].camera == zed and len(names["boxes"]) >= 7

    # `Detector` may run in bfloat16, so the boxes are alike and not equal.
    sure = [obj for obj in Detector()(depth=depth, camera=CAMERA).objects if obj.score > 0.5]
    boxes = pack_arrays(*(names[key][:count].astype(float) for key in ("rotation", "translation", "size")))
    ious = iou_matrix(sure, boxes, [obj.symmetry for obj in sure]).max(axis=1)
    assert len(sure) >= 5 and ious.min() > 0.8 and len(names["centres"]) == count


def test_the_papers_model_is_refused_by_name(tmp_path):
    save_model(tmp_path / "paper.safetensors", new_model("paper"))
    with pytest.raises(UserError, match="paper preset"):
        export_onnx(tmp_path / "a.onnx", (640, 480), tmp_path / "paper.safetensors")
