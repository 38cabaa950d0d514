from dataclasses import astuple, replace

import numpy as np
import pytest

from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.rig import load_camera, load_rig
from support.cameras import SIZE, write_camera, write_raw_rig


def test_every_kind_of_camera_gives_the_same_one(tmp_path):
    file = write_camera(tmp_path / "camera.json", ZED2)
    matrices = [ZED2.matrix, ZED2.matrix.tolist(), tuple(ZED2.matrix.ravel())]
    for source in [ZED2, load_rig(ZED2), "ZED2", ["zed2"], file, str(file), [file], tmp_path, *matrices]:
        assert load_camera(source, (896, 512), baseline=0.2) == replace(ZED2, baseline=0.2)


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
        (ZED2.matrix.T, (896, 512), "must read fx"),
        ({"fx": 1}, (896, 512), "is a dict"),
    ],
)
def test_what_is_no_camera_is_refused(source, size, cause):
    with pytest.raises(UserError, match=cause):
        load_rig(source, size)
