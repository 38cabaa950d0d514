from dataclasses import astuple, replace

import numpy as np
import pytest

from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.rig import camera_files, load_camera, load_rig
from support.cameras import SIZE, write_camera, write_raw_rig


def test_every_kind_of_camera_gives_the_same_one(tmp_path):
    file = write_camera(tmp_path / "camera.json", ZED2)
    matrices = [ZED2.matrix, ZED2.matrix.tolist(), tuple(ZED2.matrix.ravel())]
    for source in [ZED2, load_rig(ZED2), "ZED2", ["zed2"], file, str(file), [file], tmp_path, *matrices]:
        assert load_camera(source, (896, 512), baseline=0.2) == replace(ZED2, baseline=0.2)


@pytest.mark.parametrize(
    "source",
    [
        "506,506,447.5,255.5,0.12",
        ["506 506 447.5 255.5 0.12"],
        ["506", "506", "447.5", "255.5", "120"],
        "[506, 0, 447.5, 0, 506, 255.5, 0, 0, 1, 0.12]",
        (506, 506, 447.5, 255.5, 0.12),
        {"fx": 506, "fy": np.float32(506), "cx": 447.5, "cy": 255.5, "baseline": 0.12},
    ],
)
def test_numbers_serve_as_a_camera(source):
    assert load_camera(source, (896, 512)) == ZED2
    assert camera_files(source) == []


@pytest.mark.parametrize(
    ("name", "degrees", "baseline"),
    [("d435", (87, 58), 0.05), ("d415", (69.4, 42.5), 0.055), ("zed-mini", (85, 54), 0.063)],
)
def test_named_cameras_have_their_makers_field_of_view(name, degrees, baseline):
    camera = load_camera(name)
    view = np.degrees(2 * np.arctan(np.array([camera.width, camera.height]) / 2 / camera.fx))
    assert (np.abs(view - degrees) < (3, 1.2)).all() and camera.baseline == baseline


def test_a_rig_is_rescaled_as_its_file_is(tmp_path):
    file = write_raw_rig(tmp_path / "rig.yml")
    rig, size = load_rig(file, SIZE), (2 * SIZE[0], 2 * SIZE[1])
    with pytest.raises(UserError, match="rescale=True"):
        load_rig(rig, size)
    larger, pixels = load_rig(rig, size, rescale=True), np.array([[30.0, 200.0]])
    assert astuple(larger.camera) == pytest.approx(astuple(load_camera(file, size, rescale=True)), rel=0.01)
    np.testing.assert_allclose(larger.raw_pixels(2 * pixels + 0.5, 1), 2 * rig.raw_pixels(pixels, 1) + 0.5)


@pytest.mark.parametrize(
    ("source", "size", "cause"),
    [
        (ZED2.matrix, None, "does not state the image size"),
        (ZED2.matrix, (1920, 1080), "far from the centre"),
        (ZED2.matrix.T, (896, 512), "transposed"),
        ({1, 2}, (896, 512), "is a set"),
        ("506,447.5,506", (896, 512), "must be 4 or 5 or 9"),
        ("506,320,506,255", (896, 512), "as fx, fy, cx, cy"),
        ("506,506,447.5,255.5,12", (896, 512), "no stated unit"),
        ("zed2:left", None, "there is no file"),
    ],
)
def test_what_is_no_camera_is_refused(source, size, cause):
    with pytest.raises(UserError, match=cause):
        load_rig(source, size)
