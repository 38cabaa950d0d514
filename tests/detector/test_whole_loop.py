"""Runs the commands of docs/whole-loop.md as they stand, from raw photos to scores."""

import json
import re

import numpy as np
import pytest

from primitivepose.dataset.frame import read_frame
from primitivepose.generator.blender.process import BlenderProcess
from primitivepose.geometry.iou import iou_matrix
from support.addon import BLENDERS, TESTS, private_blender
from support.detect import primitivepose, record_session

PAGE = (TESTS.parent / "docs" / "whole-loop.md").read_text(encoding="utf-8")


def annotate_in_blender(folder, clicks):
    with (
        pytest.MonkeyPatch.context() as patch,
        BlenderProcess(BLENDERS["debian"], threads=1, stall=120) as blender,
    ):
        for name, value in private_blender(folder / "blender").items():
            patch.setenv(name, value)
        blender.call("site:addsitedir", str(TESTS))
        blender.call("support.detect_inside:annotate", folder, clicks)


def best_ious(truth, frame):
    return iou_matrix(truth.objects, frame.objects, [obj.symmetry for obj in truth.objects]).max(axis=1)


def test_raw_photos_are_imported_annotated_detected_and_scored_with_no_file_edited(tmp_path):
    rendered, clicks = record_session(tmp_path)
    for line in re.findall(r"^primitivepose (.*)$", PAGE, re.MULTILINE):
        if line.startswith("export-poses"):
            annotate_in_blender(tmp_path, clicks)
        done = primitivepose(line, tmp_path)
        assert done.returncode == 0, done.stderr

    truth, found = (read_frame(tmp_path / kind / "2_objects.json") for kind in ("truth", "predicted"))
    assert truth.camera == found.camera and truth.camera.fx == pytest.approx(rendered.camera.fx, abs=0.01)
    assert len(truth.objects) == 7 and best_ious(rendered, truth).min() > 0.9
    assert (tmp_path / "predicted" / found.files["left"]).samefile(tmp_path / "truth" / truth.files["left"])

    scores = json.loads((tmp_path / "scores.json").read_text())
    assert scores["mean_iou"] == pytest.approx(best_ious(truth, found).mean(), abs=0.02)
    assert scores["mean_iou"] > 0.6 and scores["recall25"] == 1
    assert not read_frame(tmp_path / "predicted" / "1_sheet.json").objects

    # Straight from the raw photos, the detector sees the very same images.
    assert primitivepose("detect photos --camera SN1000.conf --out direct", tmp_path).returncode == 0
    direct = read_frame(tmp_path / "direct" / "2_objects.json")
    assert np.allclose([t.corners() for t in direct.objects], [t.corners() for t in found.objects], atol=1e-4)
