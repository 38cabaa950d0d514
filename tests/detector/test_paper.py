import pickle
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data import default_collate

from primitivepose.detector.checkpoints import load_model, save_model
from primitivepose.detector.paper.examples import TAUGHT_CELLS, mirrored_frame, targets, taught_objects
from primitivepose.detector.paper.model import PaperModel, read_boxes
from primitivepose.detector.paper.parameters import COUNT, decode, encode, usual_values
from primitivepose.detector.paper.view import RANGE, VIRTUAL, virtual_view
from primitivepose.generator.pipeline import make_sample
from primitivepose.generator.preset import load_preset
from primitivepose.geometry.camera import ZED2, ZED2_WIDE, Camera
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.iou import iou_matrix
from primitivepose.geometry.transforms import axis_rotation
from primitivepose.stereo.representations import REPRESENTATIONS, represent

SENSOR = Camera(640, 480, 1066.8, 1040.5, 313.0, 241.3)
CAMERAS = {"zed2": ZED2, "wide": ZED2_WIDE, "sensor": SENSOR}


@cache
def sample(index=0, camera=ZED2):
    made = make_sample(load_preset("tabletop"), 3, index, None, camera=replace(camera, baseline=0.05))
    return replace(made, frame=replace(made.frame, camera=camera))


def decoded_targets(frame, view):
    """What a network that had learned its targets perfectly would detect."""
    taught = targets(frame, view)
    used, values = taught["weight"] > 0, np.zeros((COUNT, taught["heat"].size), np.float32)
    values[:, taught["cells"][used]] = taught["values"][used].T
    maps = taught["heat"], values.reshape(COUNT, *taught["heat"].shape)
    return read_boxes(*map(torch.from_numpy, maps), view, frame.camera, PaperModel.threshold)


def batch_of(model, *samples):
    return default_collate([model.example_maker()(one, np.random.default_rng(1)) for one in samples])


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
@pytest.mark.parametrize("mirror", [False, True])
def test_decoding_the_targets_returns_the_truth(camera, mirror):
    for index in range(3):
        frame, view = sample(index, camera).frame, virtual_view(sample(index, camera).depth, camera, 2)
        if mirror:
            frame, view = mirrored_frame(frame), view.mirrored()
        truth = [t for t in frame.objects if (1 - t.occlusion) * (1 - t.truncation) > 0.1]
        found = decoded_targets(frame, view)
        assert len(found) == len(truth) > 0
        overlaps = iou_matrix(truth, found, [obj.symmetry for obj in truth])
        assert overlaps.max(1).min() > 0.99
        for obj, best in zip(truth, overlaps.argmax(1), strict=True):
            assert found[best].bbox == pytest.approx(obj.bbox, abs=0.1)


def test_a_neighbour_of_a_peak_learns_the_same_box():
    frame, view = sample().frame, virtual_view(sample().depth, ZED2)
    taught, objects = targets(frame, view), taught_objects(frame, view)
    count = int(taught["weight"].sum())
    cells = np.stack(np.divmod(taught["cells"][:count], taught["heat"].shape[1])[::-1], axis=1)
    found = decode(taught["values"][:count], cells, np.ones(count), view.camera)
    assert count > 8 * len(objects)
    assert iou_matrix(found, objects).max(1).min() > 0.999


def test_a_crowd_fills_the_cells_with_its_peaks_first():
    view, one = virtual_view(sample().depth, ZED2), replace(sample().frame.objects[0], bbox=None, occlusion=0)
    places = [(x, y, 1.0) for x in np.linspace(-0.7, 0.7, 15) for y in np.linspace(-0.4, 0.4, 6)]
    objects = tuple(replace(one, translation=np.array(place), size=np.full(3, 0.04)) for place in places)
    frame = replace(sample().frame, objects=objects)
    assert targets(frame, view)["weight"].sum() == TAUGHT_CELLS
    assert iou_matrix(objects, decoded_targets(frame, view), one.symmetry).max(1).min() > 0.99


def test_a_pose_in_gimbal_lock_survives():
    obj = replace(sample().frame.objects[0], rotation=axis_rotation(1, np.pi / 2) @ axis_rotation(0, 0.4))
    cells = np.array([[3, 4]])
    (found,) = decode(encode([obj], cells, VIRTUAL), cells, np.ones(1), VIRTUAL)
    assert found.rotation == pytest.approx(obj.rotation, abs=1e-6)


def test_mirrored_boxes_hold_the_mirrored_points():
    frame = mirrored_frame(sample().frame)
    depth, instances = sample().depth[:, ::-1], sample().instances[:, ::-1]
    for obj in frame.objects:
        rows, columns = np.nonzero(instances == obj.id)
        points = frame.camera.rays(np.stack([columns, rows], axis=1)) * depth[rows, columns, None]
        assert np.linalg.det(obj.rotation) == pytest.approx(1)
        assert (np.abs((points - obj.translation) @ obj.rotation) < obj.size / 2 + 1e-4).all()


def test_a_narrowed_view_teaches_only_what_it_shows():
    frame, whole = sample().frame, virtual_view(sample().depth, ZED2)
    narrow = whole.narrowed(0.4)
    x0, y0, x1, y1 = narrow.window
    assert np.isfinite(narrow.disparity).sum() == (x1 - x0) * (y1 - y0)
    assert 0 < len(taught_objects(frame, narrow)) < len(taught_objects(frame, whole))
    assert len(decoded_targets(frame, narrow)) == len(taught_objects(frame, narrow))


@pytest.mark.parametrize("camera", CAMERAS.values(), ids=CAMERAS)
def test_any_camera_sees_a_slope_as_the_virtual_zed_2_would(camera):
    def slope(camera):
        pixels = np.stack(np.meshgrid(np.arange(camera.width), np.arange(camera.height)), axis=-1)
        return 1 / (camera.rays(pixels) @ (0.2, 0.6, 1.0))

    view = virtual_view(slope(camera), camera, 2)
    x0, y0, x1, y1 = view.window
    assert (view.camera.fx, view.camera.fy) == pytest.approx((VIRTUAL.fx, VIRTUAL.fy), rel=0.005)
    assert x1 - x0 == pytest.approx(camera.width * VIRTUAL.fx / camera.fx, abs=0.5)
    expected = view.camera.depth_to_disparity(slope(view.camera))
    assert view.disparity[y0:y1, x0:x1] == pytest.approx(expected[y0:y1, x0:x1], abs=0.01)
    assert np.isfinite(view.disparity).sum() == (x1 - x0) * (y1 - y0)


@pytest.mark.parametrize("nothing", [np.nan, 0.0, np.inf, -1.0])
def test_holes_take_the_farther_side_and_near_surfaces_saturate(nothing):
    depth = np.full((256, 448), 2.0, np.float32)
    depth[:, 100:120], depth[:, 120:200] = nothing, 0.1
    disparity = virtual_view(depth, VIRTUAL).disparity
    assert disparity[:, :120] == pytest.approx(np.full((256, 120), VIRTUAL.depth_to_disparity(2.0)))
    assert (disparity[:, 120:200] == RANGE).all()


@pytest.mark.parametrize("representation", REPRESENTATIONS)
def test_an_example_shows_the_matched_disparity_rather_than_the_true_depth(representation):
    maker = pickle.loads(pickle.dumps(PaperModel(representation).example_maker()))
    matched = replace(sample(), disparity=np.full((512, 896), 60.0, np.float32))
    expected = represent(np.full((256, 448), 30.0), VIRTUAL, representation, RANGE)
    assert (maker(matched, np.random.default_rng(1))["image"] == expected).all()


def test_examples_have_one_layout_whatever_the_frame():
    maker, empty = PaperModel().example_maker(), replace(sample(), frame=replace(sample().frame, objects=()))
    frames = [empty, *(sample(0, camera) for camera in CAMERAS.values())]
    examples = [maker(one, np.random.default_rng(seed)) for one in frames for seed in range(4)]
    assert len({str([(key, x.shape, x.dtype) for key, x in example.items()]) for example in examples}) == 1
    assert examples[0]["image"].shape == (256, 448, 3)
    with pytest.raises(UserError, match="`disparity` or `depth`"):
        maker(replace(sample(), depth=None), np.random.default_rng(0))


def test_the_loss_can_be_recorded_as_a_cuda_graph():
    class Record(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, args=(), kwargs=None):
            used.add(function)
            return function(*args, **(kwargs or {}))

    model, used = PaperModel(), set()
    batch = batch_of(model, replace(sample(), frame=replace(sample().frame, objects=())))
    with Record():
        terms = model.losses(batch)
        sum(terms.values()).backward()
    reading_back = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
    assert not [function for function in used if reading_back & set(function.tags)]
    assert torch.ops.aten.lift_fresh.default not in used
    assert list(terms) == ["heat", "offset", "angles", "size", "depth", "box"]
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


def test_a_few_steps_lower_the_loss():
    torch.manual_seed(0)
    model = PaperModel().to(memory_format=torch.channels_last)
    batch, optimiser, losses = batch_of(model, sample()), model.optimiser(), []
    for _ in range(8):
        model.zero_grad()
        losses.append(sum(model.losses(batch).values()))
        losses[-1].backward()
        optimiser.step(model.rate(0))
    assert losses[-1] < 0.85 * losses[0]


def test_the_rate_falls_to_a_tenth_for_the_last_three_of_23_epochs():
    model = PaperModel()
    assert [model.rate(epoch / 23) for epoch in (0, 19.9, 20, 23)] == pytest.approx([5e-4, 5e-4, 5e-5, 5e-5])


def test_an_untrained_model_starts_from_an_upright_box_and_detects_nothing():
    (usual,) = decode(usual_values()[None], np.array([[56, 32]]), np.ones(1), VIRTUAL)
    assert usual.rotation[:, 2] == pytest.approx([0, -(0.5**0.5), -(0.5**0.5)])
    assert PaperModel().eval().detect(sample().depth, ZED2).frame.objects == ()


def test_saved_weights_keep_their_representation_and_detect_for_any_camera(tmp_path):
    save_model(tmp_path / "paper.safetensors", PaperModel("scaled-normals"))
    model = load_model(tmp_path / "paper.safetensors", "cpu")
    assert model.representation == "scaled-normals"
    for camera in (SENSOR, Camera(1, 1, 500, 500, 0, 0), Camera(64, 48, 2.0, 2.0, 31.5, 23.5)):
        shape = camera.height, camera.width
        scores = [obj.score for obj in model.detect(np.ones(shape), camera, threshold=0).frame.objects]
        assert scores == sorted(scores, reverse=True) != []
        assert model.detect(np.full(shape, np.nan), camera, threshold=0).frame.objects == ()


def test_an_unknown_representation_is_refused():
    with pytest.raises(UserError, match="use one of disparity, normals, scaled-normals"):
        PaperModel("rgb")
