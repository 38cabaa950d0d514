import json
import shutil
import zlib
from dataclasses import replace

import numpy as np
import pytest

import primitivepose as pp
from primitivepose.dataset.folder import find_frames
from primitivepose.dataset.frame import frame_to_dict, read_frame, write_frame
from primitivepose.dataset.images import encode_image
from primitivepose.dataset.outputs import OutputGuard
from primitivepose.dataset.verify import verify_folder
from primitivepose.geometry.errors import UserError
from support.exchange import write_set
from support.run import two_cubes

FRAME = two_cubes(16, 8).frame
DEPTH_PNG = encode_image(np.full((8, 16), 700, np.uint16), ".png")


def edit(path, **keys):
    path.write_text(json.dumps(json.loads(path.read_text()) | keys, indent=4, sort_keys=True))


def write_released_detection(path, files):
    checksum = zlib.crc32(json.dumps(frame_to_dict(FRAME)["objects"], sort_keys=True).encode())
    write_frame(path, replace(FRAME, files=files, extra={"detection": checksum, "detection_origin": "0"}))


@pytest.mark.parametrize("name", ["scene.blend", "a_gt.yml", "depth.png", "models_info.json"])
def test_work_is_replaced_only_by_the_command_that_wrote_it_and_only_unedited(tmp_path, name):
    path, guard = tmp_path / name, OutputGuard("view")
    guard.write(path, DEPTH_PNG)
    guard.write(path, DEPTH_PNG + b"again")
    with pytest.raises(UserError, match="`stereo` did not write"):
        OutputGuard("stereo").write(path, b"")
    path.write_bytes(DEPTH_PNG + b"edited")
    with pytest.raises(UserError, match="edited since"):
        guard.check(path)
    guard.remove(path)
    assert path.read_bytes().endswith(b"edited")


def test_other_files_are_replaced_and_leave_no_receipt(tmp_path):
    (tmp_path / "scores.json").write_text('{"mine": 1}')
    OutputGuard("evaluate").write(tmp_path / "scores.json", b"{}")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("scores.json", "{}")]


def test_inputs_and_listed_files_are_kept_also_through_links(tmp_path):
    for name in ["set/images/a.jpg", "photos/deep/b.jpg", "bop/scene_gt.json", "left.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("[]")
    write_frame(tmp_path / "set/a.json", replace(FRAME, files={"left": "images/a.jpg"}))
    write_frame(tmp_path / "labels/b.json", replace(FRAME, files={"left": "../photos/deep/b.jpg"}))
    (tmp_path / "link").symlink_to(tmp_path)
    guard = OutputGuard("view", [tmp_path / name for name in ("labels", "bop", "left.jpg")])
    for name, cause in {
        "set/images/a.jpg": "belongs to the frame",
        "photos/deep/b.jpg": "belongs to the frame",
        "set/a.json": "is a frame file",
        "bop/scene_gt.json": "part of the input",
        "left.jpg": "also an input",
        "set": "is a folder",
    }.items():
        with pytest.raises(UserError, match=cause):
            guard.write(tmp_path / "link" / name, b"")
    for text in ("first", "second"):
        guard.write(tmp_path / "bop/scores.json", text.encode())
    with pytest.raises(UserError, match="two outputs"):
        guard.check(tmp_path / "new.jpg", None, tmp_path / "link/new.jpg")


def test_a_frame_is_replaced_until_it_is_edited_or_of_another_source(tmp_path):
    path, guard = tmp_path / "out/left.json", OutputGuard("detect")
    first, second = tmp_path / "a.png", tmp_path / "b.png"
    first.touch()
    frame = replace(FRAME, files={"depth": "left.depth.png"})
    guard.write_frame(path, frame, {"left.depth.png": DEPTH_PNG}, source=first)
    edit(path)
    guard.write_frame(path, frame, {"left.depth.png": DEPTH_PNG + b"new"}, source=first)
    with pytest.raises(UserError, match=r"is the result for .*a\.png"):
        guard.write_frame(path, FRAME, source=second)
    OutputGuard("detect", any_source=True).check_frame(path, second)
    edit(path, note="mine")
    with pytest.raises(UserError, match="edited since"):
        guard.write_frame(path, FRAME, source=first)
    guard.write_frame(path, FRAME, replace_if=lambda old: old.extra["note"] == "mine")
    assert "note" not in read_frame(path).extra


def test_a_released_detection_is_known_until_a_key_is_added(tmp_path):
    write_released_detection(tmp_path / "a.json", {})
    assert OutputGuard("detect").owns(tmp_path / "a.json")
    assert not OutputGuard("track").owns(tmp_path / "a.json")
    edit(tmp_path / "a.json", note="mine")
    assert not OutputGuard("detect").owns(tmp_path / "a.json")


def test_detections_inside_a_set_are_not_its_frames(tmp_path):
    truth, guard = tmp_path / "000/000000.json", OutputGuard("detect")
    write_frame(truth, FRAME)
    (tmp_path / "dataset.json").write_text("{}")
    guard.write_frame(tmp_path / "predicted/000/000000.json", FRAME, source=truth)
    guard.write_frame(tmp_path / "flat/000000.json", FRAME, source=truth)
    write_released_detection(tmp_path / "old/000/000000.json", {"left": "../../../elsewhere.jpg"})
    assert find_frames(tmp_path) == [truth]
    for name in ("predicted", "flat", "old"):
        assert len(find_frames(tmp_path / name)) == 1


def test_detections_are_the_frames_of_a_folder_that_has_no_others(tmp_path):
    photo, guard = tmp_path / "photos/a.jpg", OutputGuard("detect")
    guard.write(photo, b"")
    guard.write_frame(tmp_path / "photos/found/a.json", FRAME, source=photo)
    assert len(find_frames(tmp_path / "photos")) == 1
    guard.write_frame(tmp_path / "mixed/found/a.json", FRAME, source=photo)
    write_frame(tmp_path / "mixed/b.json", FRAME)
    assert len(find_frames(tmp_path / "mixed")) == 2


def test_no_command_takes_detections_inside_a_set_for_its_frames(tmp_path):
    frames, guard = write_set(tmp_path / "set", 2), OutputGuard("detect")
    for path in find_frames(frames):
        found = replace(read_frame(path), files={})
        guard.write_frame(frames / "predicted" / path.relative_to(frames), found, source=path)
    shutil.copytree(frames / "predicted", tmp_path / "elsewhere")
    assert pp.convert(frames, tmp_path / "coco", "coco").frames == verify_folder(frames).frames == 2
    for predicted in (frames / "predicted", tmp_path / "elsewhere"):
        assert pp.evaluate(frames, predicted).mean_iou == pytest.approx(1)
