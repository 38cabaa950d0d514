from functools import partial

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from primitivepose.dataset.frame import Frame
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import save_sample
from primitivepose.dataset.torch_frames import SHAPES, StoredFrames
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.representations import sample_representation
from support.raycast import solid

CAMERA = Camera(12, 8, 10.0, 10.0, 5.5, 3.5, baseline=0.1)


@pytest.fixture
def folder(tmp_path):
    """Frames 2 and 10, with two objects and none, and depth but no disparity."""
    posed = (
        solid(7, "sphere", (1, 1, 1), (0, 0, 2), occlusion=0.25),
        solid(9, "cuboid", (1, 2, 3), (1, 0, 4)),
    )
    images = {"left": np.full((8, 12, 3), (10, 20, 30), np.uint8), "depth": np.ones((8, 12), np.float32)}
    for name, objects in ("2.json", posed), ("10.json", ()):
        save_sample(tmp_path / "größe 1" / name, Sample(Frame(CAMERA, objects), **images), png=True)
    return tmp_path


def test_a_plain_loader_stacks_images_and_pads_objects(folder):
    (batch,) = DataLoader(StoredFrames(folder), batch_size=2)
    objects = batch["objects"].to("cpu")
    assert batch["left"][0, :, 0, 0].tolist() == [10, 20, 30]
    assert batch["intrinsics"][1, 0].tolist() == [10, 0, 5.5]
    assert objects.id.tolist() == [[7, 9], [0, 0]]
    assert [SHAPES[shape] for shape in objects.shape[0]] == ["sphere", "cuboid"]
    assert objects.size[0, 1].tolist() == [1, 2, 3] and objects.rotation.shape == (2, 2, 3, 3)
    assert objects.occlusion[0, 0] == 0.25 and objects.occlusion[0, 1].isnan()
    assert [len(frame.objects) for frame in batch["frame"]] == [2, 0]


def test_a_representation_is_made_from_a_map_that_is_not_among_the_kinds(folder):
    item = StoredFrames(folder, [], partial(sample_representation, kind="disparity", max_disparity=5))[0]
    assert item.keys() == {"frame", "objects", "intrinsics", "representation"}
    assert torch.equal(item["representation"], torch.full((3, 8, 12), 51, dtype=torch.uint8))


def test_a_kind_that_a_frame_lacks_is_named_with_the_frame(folder):
    with pytest.raises(UserError, match=r"10\.json: the frame has no `right`"):
        StoredFrames(folder, ["left", "right"])[-1]


def test_a_folder_without_frames_is_refused(tmp_path):
    with pytest.raises(UserError, match="no frame files"):
        StoredFrames(tmp_path)
