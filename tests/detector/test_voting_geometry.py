import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from primitivepose.detector.resampling import resize_depth, small_inverse, working_camera
from primitivepose.detector.voting.box_code import BOX, REVOLUTION, SPHERE, BoxCode
from primitivepose.detector.voting.examples import augment, make_example
from primitivepose.detector.voting.holes import close_holes
from primitivepose.detector.voting.inference.postprocessing import SHAPES, name_shapes
from primitivepose.detector.voting.masks import paste_masks
from primitivepose.detector.voting.roll import upright_turns
from primitivepose.detector.voting.support import Plane, fit_plane, support_labels, to_patches
from primitivepose.detector.voting.surface import measure
from primitivepose.detector.voting.tensors import Boxes, gibbs_to_rotation, into
from primitivepose.detector.voting.training.losses import FitLosses
from primitivepose.detector.voting.training.reflections import reflect_in_support
from primitivepose.detector.voting.votes import Votes, at_cells, choose_seeds, propose
from primitivepose.generator.preset import load_preset
from primitivepose.generator.training.random_frames import RandomFrames
from primitivepose.geometry.camera import Camera
from primitivepose.geometry.iou import box_iou, pack_arrays
from support.rolling import rolled

INTRINSICS = torch.tensor([[80.0, 80, 48, 32]])


def random_boxes(seed, count=200):
    rng = np.random.default_rng(seed)
    parts = (
        rng.normal(0, 0.01, (count, 3)),
        Rotation.random(count, rng).as_matrix(),
        rng.uniform(0.05, 0.2, (count, 3)),
    )
    return Boxes(*(torch.tensor(part, dtype=torch.float32)[None] for part in parts))


def exact_iou(a, b, symmetry="none"):
    return box_iou(
        *(pack_arrays(x.rotation[0].numpy(), x.centre[0].numpy(), x.size[0].numpy()) for x in (a, b)),
        symmetry,
    )


def rounded(boxes):
    return boxes._replace(size=boxes.size[..., [0, 0, 2]])


@pytest.fixture(scope="module")
def samples():
    frames, rng = RandomFrames(load_preset("desk"), 448), np.random.default_rng(3)
    return [frames(rng) for _ in range(6)]


@pytest.fixture(scope="module")
def batch(samples):
    return batch_of(samples)


def batch_of(samples):
    examples = [make_example(sample, np.random.default_rng(0)) for sample in samples]
    return {name: torch.from_numpy(np.stack([e[name] for e in examples])) for name in examples[0]}


def test_a_gibbs_vector_is_the_axis_times_the_tangent_of_half_the_angle():
    gibbs = np.random.default_rng(0).normal(size=(20, 3))
    expected = Rotation.from_quat(np.c_[gibbs, np.ones(20)]).as_matrix()
    np.testing.assert_allclose(gibbs_to_rotation(torch.tensor(gibbs)), expected, atol=1e-6)


def test_a_box_has_one_code_however_its_axes_are_named():
    code, boxes, symmetry = BoxCode(), random_boxes(0), torch.tensor(BOX)
    first = torch.cat(code.encode(boxes.rotation, boxes.size, symmetry), -1)
    for permutation in FitLosses().symmetries:
        other = code.encode(boxes.rotation @ permutation, boxes.size @ permutation.abs(), symmetry)
        torch.testing.assert_close(torch.cat(other, -1), first, atol=1e-5, rtol=0)


@pytest.mark.parametrize(("symmetry", "word"), [(BOX, "box"), (REVOLUTION, "revolution")])
def test_a_code_decodes_to_its_box(symmetry, word):
    code, boxes = BoxCode(), rounded(random_boxes(1))
    found = Boxes(
        boxes.centre, *code.decode(*code.encode(boxes.rotation, boxes.size, torch.tensor(symmetry)))
    )
    assert exact_iou(boxes, found, word).min() > 0.8


@pytest.mark.parametrize(("symmetry", "word"), [(BOX, "box"), (REVOLUTION, "revolution"), (SPHERE, "sphere")])
def test_the_target_of_a_fit_is_the_true_box_in_its_nearest_pose(symmetry, word):
    start, truth = random_boxes(2), random_boxes(3)
    truth = truth._replace(size=truth.size[..., [[0, 1, 2], [0, 0, 2], [0, 0, 0]][symmetry]])
    target, turn, _ = FitLosses().nearest(start, truth, torch.full((1, 200), symmetry))
    assert exact_iou(truth, target, word).min() > 0.999
    assert np.degrees(2 * turn.norm(dim=2).atan().max().item()) <= (62.8, 54.8, 0)[symmetry]


def test_the_differentiable_iou_follows_the_exact_one():
    a, other = random_boxes(4), random_boxes(5)
    b = other._replace(rotation=a.rotation @ gibbs_to_rotation(8 * other.centre))
    assert np.abs(FitLosses().iou(a, b)[0].numpy() - exact_iou(a, b)).max() < 0.04


def true_planes(batch):
    return Plane(batch["plane"][:, :3], batch["plane"][:, 3])


def test_the_plane_that_is_fitted_to_the_labels_is_the_table(batch):
    patches, truth = to_patches(batch["inverse"], batch["intrinsics"]), true_planes(batch)
    for up in (None, truth.up):
        plane = fit_plane(patches, support_labels(patches, truth), up)
        np.testing.assert_allclose(plane.up, truth.up, atol=0.01)
        np.testing.assert_allclose(plane.elevation, truth.elevation, atol=0.004)


def test_a_known_up_is_kept_where_only_a_wall_shows():
    patches, up = to_patches(torch.ones(1, 1, 64, 96), INTRINSICS), torch.tensor([[0, -1.0, 0]])
    np.testing.assert_allclose(fit_plane(patches, torch.ones_like(patches.valid), up).up, up, atol=1e-6)


def test_an_image_with_no_depth_gives_finite_input():
    for value in (0.0, np.nan, np.inf, -1.0):
        inverse = small_inverse(torch.full((1, 1, 64, 96), value), 96, 64)
        patches = to_patches(inverse, INTRINSICS)
        plane = fit_plane(patches, torch.ones_like(patches.valid))
        assert measure(inverse, INTRINSICS, plane)[1].isfinite().all()


def test_turned_noisy_and_mirrored_points_stay_in_their_boxes(samples):
    torch.manual_seed(0)
    for turns in range(4):
        images = augment(batch_of([rolled(sample, turns) for sample in samples]))
        surface, _ = measure(images.inverse, images.intrinsics, images.plane)
        owner = at_cells(images.instances)[..., 0].long()
        own, points = images.boxes.take(owner), at_cells(surface.points) @ surface.level_to_camera.mT
        inside = (into(own.rotation, points - own.centre).abs() < own.size / 2 + 0.01).all(2)
        assert inside[(owner > 0) & (at_cells(surface.valid)[..., 0] > 0)].float().mean() > 0.95
        assert (images.boxes.rotation.det() > 0.99).all()
        assert not upright_turns(images.plane.up).any()


def test_a_shiny_floor_continues_a_wall_downwards_as_far_as_it_mirrors():
    floor = (np.arange(200, dtype=np.float32)[:, None].repeat(50, 1) - 20) / 200 / 0.3
    inverse = np.maximum(floor, 1)  # A wall 1 m ahead meets the floor, 0.3 m below, at row 80.
    shiny = reflect_in_support(inverse, np.array([200, 200, 25, 20]), np.array([0, -1, 0, 0.3]), reach=0.1)
    np.testing.assert_allclose(shiny[:100], 1, rtol=1e-5)
    assert not shiny[102:].any()


def test_holes_of_one_pixel_are_closed_and_large_ones_stay():
    clean = torch.linspace(1, 2, 40).expand(1, 1, 30, 40)
    holed = clean.clone()
    holed[..., 1::3, :], holed[..., 1:-1:3], holed[..., 12:18, 12:18] = 0, 0, 0
    closed = close_holes(holed)
    assert not closed[..., 12:18, 12:18].any()
    torch.testing.assert_close(closed[..., :11, :], clean[..., :11, :], atol=0.03, rtol=0)


def test_a_coarse_mask_is_pasted_along_the_edge_of_the_depth():
    y, x = np.mgrid[:300, :400]
    disc = np.hypot(x - 200, y - 140) < 100
    depth, grid = np.where(disc, 0.8, 1.0).astype(np.float32), np.s_[16:265:8, 76:325:8]
    logits = np.where(disc[grid], 4, -4).astype(np.float32)
    arrays = logits[None], depth[grid][None], np.float32([(76, 16, 324, 264)]), depth
    instances = paste_masks(*map(torch.from_numpy, arrays), 400, 2).numpy()
    assert ((instances == 1) != disc).sum() < 30


def test_perfect_votes_give_one_proposal_for_each_object(batch):
    code, owner = BoxCode(), at_cells(batch["instances"])[..., 0].long()
    centre, rotation, size, symmetry = batch["boxes"].split([3, 9, 3, 1], 2)
    own = Boxes(centre, rotation.unflatten(2, (3, 3)), size).take(owner)
    sides, turn = code.encode(own.rotation, own.size, symmetry[..., 0].gather(1, owner))
    logit = torch.where(owner > 0, 3.0, -20.0) + torch.rand(owner.shape, generator=torch.manual_seed(0))
    ones = torch.ones_like(logit)
    votes = Votes(logit, logit, own.centre, sides, turn, ones, 0.002 * ones, torch.zeros(6, 1, 64, 80))
    seeds, strength = choose_seeds(votes, code, 512)
    boxes = propose(votes, code, seeds[:, :24]).boxes
    for i, found in enumerate(strength > 0.5):
        assert sorted(owner[i, seeds[i, found]].tolist()) == owner[i].unique().tolist()[1:]
        assert (boxes.centre[i, found[:24]] - own.centre[i, seeds[i, found]]).norm(dim=1).median() < 0.001


def test_a_cylinder_has_its_axis_as_z_and_a_round_section():
    size, probabilities = torch.tensor([[0.2, 0.09, 0.11]] * 2), torch.eye(5)[[3, 0]]
    rotation, size, shape = name_shapes(torch.eye(3).expand(2, 3, 3), size, probabilities)
    assert [SHAPES[index] for index in shape] == ["cuboid", "cylinder"]
    np.testing.assert_allclose([size[1], rotation[1, :, 2]], [[0.1, 0.1, 0.2], [1, 0, 0]], atol=1e-7)


def test_resizing_depth_invents_no_point_between_two_surfaces():
    depth = np.where(np.arange(301) < 150, 0.5, 2.0) * np.ones((200, 1))
    depth[50:60] = np.nan
    small = resize_depth(depth, 111, 73)
    np.testing.assert_allclose(np.unique(small[np.isfinite(small)].round(5)), [0.5, 2.0])
    assert 0.03 < np.isnan(small).mean() < 0.07


def test_the_working_camera_has_square_pixels_and_one_area():
    small = working_camera(Camera(1920, 540, 1000, 500, 960, 270))
    assert small.fx == pytest.approx(small.fy, rel=0.01)
    assert small.width * small.height == pytest.approx(448 * 256, rel=0.01)
