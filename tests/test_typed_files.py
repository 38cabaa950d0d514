"""Presets, frame files, calibrations and photos as people type them and as failed copies leave them."""

import json
import os
import struct

import numpy as np
import pytest

from primitivepose.dataset.files import MAX_TEXT_BYTES
from primitivepose.dataset.folder import find_frames
from primitivepose.dataset.formats.photo_header import check_photo
from primitivepose.dataset.frame import MAX_ID, Frame, frame_to_dict, read_frame, write_frame
from primitivepose.dataset.images import MAX_FILE_BYTES, encode_image, read_image, read_scaled
from primitivepose.generator.preset import load_preset
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.rig import load_camera
from primitivepose.system.files import write_atomically

NOISE = np.random.default_rng(0).integers(0, 256, (48, 64, 3), np.uint8)
FRAME = json.dumps(frame_to_dict(Frame(ZED2)), indent=1)
ROS = """image_width: 640
image_height: 480
camera_matrix:
{}rows: 3
{}cols: 3
{}data: [500, 0, 320, 0, 500, 240, 0, 0, 1]
distortion_coefficients: [0, 0, 0, 0, 0]
"""


def saved(folder, name, data):
    (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
    return folder / name


def test_a_presets_keywords_may_be_in_any_case_and_pasted_with_no_break_spaces(tmp_path):
    text = "extends: Tabletop\nengine:\xa0EEVEE\ncamera: {name: ZED2}\nobjects:\n\xa0\xa0kinds: {Cuboid: 2}\n"
    preset = load_preset(saved(tmp_path, "p.yaml", text))
    assert (preset.engine, preset.camera.name, preset.objects.kinds) == ("eevee", "zed2", {"cuboid": 2})
    with pytest.raises(UserError, match="given twice"):
        load_preset(saved(tmp_path, "p.yaml", text.replace("Cuboid: 2", "Cuboid: 2, cuboid: 1")))


@pytest.mark.parametrize("indent", [2, 3, 4])
def test_one_line_of_a_calibration_may_be_indented_with_a_tab(tmp_path, indent):
    camera = load_camera(saved(tmp_path, "c.yaml", ROS.format("\t", " " * indent, " " * indent)))
    assert (camera.width, camera.fx, camera.cy) == pytest.approx((640, 500, 240))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("\0" * 4096, "it is empty"),
        (FRAME[:40], "cut short"),
        (FRAME[:66], "cut short"),
        (FRAME.replace('"doffs": 0.0', '"doffs": 0.0,'), "line 11 has a comma after the last item"),
        (FRAME.replace(' "camera"', ' // the ZED\n "camera"'), "line 3 has a comment"),
        (f"```json\n{FRAME}\n```", "line 1, at '```json'"),
        (FRAME.replace("896", "9" * 5000), "huge number"),
    ],
    ids=lambda value: value[:12],
)
def test_a_broken_frame_file_is_found_and_its_fault_named(tmp_path, text, cause):
    saved(tmp_path, "a.json", text)
    (path,) = find_frames(tmp_path)
    with pytest.raises(UserError, match=f"a.json .*{cause}"):
        read_frame(path)


def test_a_frame_names_an_image_whose_name_is_not_utf8(tmp_path):
    name = os.fsdecode("Küche.png".encode("latin-1"))
    write_frame(tmp_path / "a.json", Frame(ZED2, files={"left": name}))
    assert read_frame(tmp_path / "a.json").files == {"left": name}


def test_a_failed_write_names_the_file_asked_for_and_leaves_nothing(tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(IsADirectoryError) as caught:
        write_atomically(tmp_path / "taken", b"data")
    assert caught.value.filename == str(tmp_path / "taken")
    assert list(tmp_path.iterdir()) == [tmp_path / "taken"]


def test_a_thumbnail_does_not_hide_that_a_jpeg_is_cut_short():
    photo, exif = encode_image(NOISE, ".jpg"), b"Exif\0\0" + encode_image(NOISE[:8, :8], ".jpg")
    photo = photo[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + photo[2:]
    check_photo(photo + b"a phone's trailer", "a.jpg")
    with pytest.raises(UserError, match="cut short"):
        check_photo(photo[:-100], "a.jpg")


def test_a_png_with_a_hole_is_refused_in_silence(tmp_path, capfd):
    data = encode_image(NOISE)
    with pytest.raises(UserError, match="damaged"):
        read_image(saved(tmp_path, "a.png", data[:500] + bytes(100) + data[600:]))
    assert capfd.readouterr().err == ""


def test_a_huge_jpeg_is_refused_by_its_header():
    data = encode_image(NOISE, ".jpg").replace(
        struct.pack(">HH", 48, 64), struct.pack(">HH", 30000, 30000), 1
    )
    with pytest.raises(UserError, match="over 16384 pixels"):
        check_photo(data, "a.jpg")


@pytest.mark.parametrize(("read", "limit"), [(read_frame, MAX_TEXT_BYTES), (read_image, MAX_FILE_BYTES)])
def test_a_huge_file_is_refused_unread(tmp_path, read, limit):
    os.truncate(saved(tmp_path, "big", b""), limit + 1)
    with pytest.raises(UserError, match=r"is over \d+ [MG]B"):
        read(tmp_path / "big")


def test_too_many_objects_are_refused_before_any_is_read(tmp_path):
    text = json.dumps(json.loads(FRAME) | {"objects": [{}] * (MAX_ID + 1)})
    with pytest.raises(UserError, match="the limit is 65,535"):
        read_frame(saved(tmp_path, "a.json", text))


def test_a_calibration_in_the_form_of_stios_is_read(tmp_path):
    eye = "width: 640, height: 480, fx: 500, fy: 500, cx: 320, cy: 240"
    text = f"color: {{{eye}, baseline: 0.12}}\ndepth: {{{eye}, unit: mm}}\n"
    camera = load_camera(saved(tmp_path, "zed.yaml", text))
    assert (camera.fx, camera.baseline) == (500, 0.12)


def test_a_depth_map_may_have_one_channel_as_its_last_axis(tmp_path):
    np.save(tmp_path / "depth.npy", np.full((4, 6, 1), 0.5))
    assert np.array_equal(read_scaled(tmp_path / "depth.npy"), np.full((4, 6), 0.5))
