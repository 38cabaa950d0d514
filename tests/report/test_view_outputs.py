"""What `view` may not replace, and which frames it takes for the set's."""

import pytest

from primitivepose.dataset.outputs import OutputGuard
from primitivepose.dataset.storage import save_sample
from primitivepose.geometry.errors import UserError
from primitivepose.report.contact_sheet import write_contact_sheet
from primitivepose.report.gallery.page import write_gallery
from support.run import contents, primitivepose, two_cubes

SAMPLE = two_cubes()


@pytest.mark.parametrize(
    ("name", "cause"), [("scene.blend", "did not write"), ("000/000000_left.png", "belongs to the frame")]
)
def test_the_command_keeps_an_annotated_blend_and_a_frames_image(tmp_path, name, cause):
    save_sample(tmp_path / "000" / "000000.json", SAMPLE, png=True)
    (tmp_path / "scene.blend").write_bytes(b"BLENDER-v304 with a day's annotation")
    before = contents(tmp_path)
    run = primitivepose("view", tmp_path, "--out", tmp_path / name)
    assert run.returncode == 1 and cause in run.stderr
    assert contents(tmp_path) == before


def test_a_sheet_replaces_an_earlier_sheet_but_no_image_of_the_predictions(tmp_path):
    for side in ("truth", "found"):
        save_sample(tmp_path / side / "a.json", SAMPLE)
    sheets = [write_contact_sheet(tmp_path / "truth", width=width).read_bytes() for width in (160, 200)]
    assert sheets[0] != sheets[1]
    with pytest.raises(UserError, match="belongs to the frame"):
        write_contact_sheet(tmp_path / "truth", tmp_path / "found/a_left.jpg", predicted=tmp_path / "found")


def test_detections_inside_a_set_are_not_counted_as_its_frames(tmp_path):
    save_sample(tmp_path / "a.json", SAMPLE)
    OutputGuard("detect").write_frame(tmp_path / "found/a.json", SAMPLE.frame, source=tmp_path / "a.json")
    assert "1 frame, 2 objects" in write_gallery(tmp_path, draw=0).read_text(encoding="utf-8")
