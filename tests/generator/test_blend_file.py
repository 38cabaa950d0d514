import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from primitivepose.dataset.folder import frame_path
from primitivepose.dataset.frame import read_frame, write_frame
from primitivepose.dataset.images import decode_image
from primitivepose.generator.blend_file import save_blend
from primitivepose.generator.blender.process import BlenderProcess
from primitivepose.generator.engines import open_engine
from primitivepose.generator.preset import load_preset
from primitivepose.generator.run.generate import generate
from primitivepose.generator.sampling import sample_scene
from primitivepose.geometry.errors import UserError
from support.engines import BLENDERS
from support.run import primitivepose


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("set")
    generate(2, out, seed=5, size=(112, 64), engine="cycles", keep="none", workers=1, quiet=True)
    return out


@pytest.mark.parametrize("blender", BLENDERS.values(), ids=BLENDERS)
def test_the_file_renders_the_frames_pair_and_holds_its_boxes(folder, tmp_path, blender):
    out, frame = tmp_path / "Küche 1.blend", read_frame(frame_path(folder, 1))
    result = primitivepose(
        "view", folder, "--start", 1, "--out", out, *["--blender", blender] * bool(blender)
    )
    assert result.stdout == f"{out}\n", result.stderr
    with BlenderProcess(blender) as process:
        expected = open_engine("cycles", process).render(
            sample_scene(load_preset("tabletop"), 5, 1, frame.camera)
        )
        process.call("site:addsitedir", str(Path(__file__).resolve().parents[1]))
        views, boxes = process.call("support.pages_blender:open_and_render", out)
    left, right = (decode_image(view).astype(float) for view in views)
    assert np.abs(left - expected[0]).mean() < 0.5
    # Cycles draws other samples for the second view of a pair than for a view on its own.
    assert np.abs(right - expected[1]).mean() < 0.1 * np.abs(right - expected[0]).mean()
    assert sorted(boxes) == [obj.id for obj in frame.objects]
    for obj in frame.objects:
        box, solid = (frame.world_to_camera @ matrix for matrix in boxes[obj.id])
        assert box[:3, :3] == pytest.approx(obj.rotation * obj.size / 2, abs=1e-5)
        assert box[:3, 3] == pytest.approx(obj.translation, abs=1e-5)
        assert solid[:3, 3] == pytest.approx(obj.translation, abs=1e-5)


def test_a_frame_that_cannot_be_made_again_is_refused(folder, tmp_path):
    copy, out = shutil.copytree(folder, tmp_path / "copy"), tmp_path / "a.blend"
    assert "one scene" in primitivepose("view", copy, "--out", out).stderr
    path, frame = frame_path(copy, 1), read_frame(frame_path(folder, 1))
    write_frame(path, replace(frame, extra=frame.extra | {"seed": 6}))
    with pytest.raises(UserError, match="differs from the scene"):
        save_blend(path, out)
    (copy / "dataset.json").unlink()
    with pytest.raises(UserError, match="not in a generated set"):
        save_blend(path, out)
    assert not out.exists()


def test_only_its_own_unedited_blend_is_replaced(folder, tmp_path):
    out = save_blend(frame_path(folder, 0), tmp_path / "scene.blend")
    first = out.read_bytes()
    assert save_blend(frame_path(folder, 1), out).read_bytes() != first
    for annotated in (out, tmp_path / "annotated.blend"):
        annotated.write_bytes(b"BLENDER hours of work")
        with pytest.raises(UserError, match=annotated.name):
            save_blend(frame_path(folder, 0), annotated)
        assert annotated.read_bytes() == b"BLENDER hours of work"
