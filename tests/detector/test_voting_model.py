from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from primitivepose.dataset.folder import find_frames
from primitivepose.dataset.storage import load_sample
from primitivepose.detector.checkpoints import SHIPPED, load_model, new_model, read_model, save_model
from primitivepose.evaluation import evaluate
from primitivepose.generator.labels import label_scene
from primitivepose.generator.preset import load_preset
from primitivepose.generator.sampling import sample_scene
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.checkpoints import SHIPPED as MATCHER


@pytest.fixture(scope="module")
def model():
    return load_model(device="cpu")


def scene(preset, index):
    return sample_scene(load_preset(preset), 5, index)


def scored(model, samples, **options):
    found = [model.detect(s.depth, s.frame.camera).frame for s in samples]
    return evaluate([sample.frame for sample in samples], found, **options)


@pytest.mark.parametrize(("preset", "least"), [("tabletop", 0.7), ("household", 0.55)])
def test_the_shipped_model_finds_generated_objects(model, preset, least):
    result = scored(model, [label_scene(scene(preset, index)) for index in range(6)])
    assert result.truth.iou[result.truth.occlusion < 0.5].mean() > least


def test_the_shipped_model_finds_real_objects(model, shared):
    result = scored(model, [load_sample(path) for path in find_frames(shared / "real" / "boxes")], cap=True)
    assert result.mean_iou > 0.52


@pytest.mark.parametrize("size", [(320, 240), (1920, 1080), (600, 900)])
def test_the_boxes_do_not_depend_on_the_size_or_the_pixels_of_the_image(model, size):
    whole = scene("tabletop", 0)
    result = scored(model, [label_scene(replace(whole, camera=whole.camera.resized(*size)))])
    assert np.median(result.truth.iou) > 0.65


@pytest.mark.parametrize("preset", ["tabletop", "paper"])
def test_a_bare_table_has_no_boxes(model, preset):
    for index in range(4):
        whole = scene(preset, index)
        bare = label_scene(replace(whole, bodies=tuple(body for body in whole.bodies if not body.obj.id)))
        assert model.detect(bare.depth, bare.frame.camera).frame.objects == ()


def test_the_loss_reaches_every_weight_and_can_be_recorded_as_a_cuda_graph():
    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            used.add(function)
            return function(*args, **(kwargs or {}))

    torch.manual_seed(0)
    model, used = read_model(), set()
    example = model.example_maker()(label_scene(scene("desk", 0)), np.random.default_rng(0))
    batch = {name: torch.from_numpy(np.stack([value] * 2)) for name, value in example.items()}
    with Record():
        sum(model.losses(batch).values()).backward()
    reading_back = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    # Indexing waits for the GPU only if it is by a mask, and here it is by row numbers.
    assert {function for function in used if reading_back & set(function.tags)} <= {
        torch.ops.aten.index.Tensor
    }
    assert torch.ops.aten.lift_fresh.default not in used
    assert all(0 < parameter.grad.abs().max() < np.inf for parameter in model.parameters())


def test_weights_survive_a_round_trip_and_stay_under_ten_megabytes(tmp_path):
    first = read_model()
    save_model(tmp_path / "copy.safetensors", first)
    torch.testing.assert_close(
        read_model(tmp_path / "copy.safetensors").state_dict(), first.state_dict(), rtol=0, atol=0
    )
    assert SHIPPED.stat().st_size < 10_000_000


def test_other_files_are_not_taken_for_a_detector(tmp_path):
    (tmp_path / "cut.safetensors").write_bytes(SHIPPED.read_bytes()[:100_000])
    torch.save({}, tmp_path / "state.pt")
    for path, message in (
        (MATCHER, "train detector"),
        (tmp_path / "cut.safetensors", "copy the file"),
        (tmp_path / "absent", "no weights file"),
        (tmp_path, "is a folder; give the .safetensors file"),
        (tmp_path / "state.pt", "give the .safetensors file"),
    ):
        with pytest.raises(UserError, match=message):
            load_model(path)
    with pytest.raises(UserError, match="default or paper"):
        new_model("yolo")
