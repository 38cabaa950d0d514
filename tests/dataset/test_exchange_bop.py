from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image
from scipy.spatial.distance import pdist

from primitivepose.dataset.exchange import bop_writing
from primitivepose.dataset.exchange.convert import convert
from primitivepose.dataset.exchange.masks.silhouettes import in_right_eye
from primitivepose.dataset.exchange.models.ply import read_triangles, widest_span
from primitivepose.dataset.exchange.opening import open_frames
from primitivepose.dataset.frame import Frame, write_frame
from primitivepose.dataset.storage import load_image
from primitivepose.geometry.drawing.meshes import object_mesh
from primitivepose.geometry.shapes import PosedObject
from primitivepose.geometry.visibility import trace_instances
from support.exchange import CAMERA, MODELS, assert_same_solids, load, sample, scene, write_set

SCENE = "test/000000"


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("frames"))


@pytest.fixture(scope="module")
def bop(frames, tmp_path_factory):
    out = tmp_path_factory.mktemp("bop")
    convert(frames, out, "bop", split="test")
    return out


def mask(folder, image, count):
    stored = np.array(Image.open(folder / f"{image:06d}_{count:06d}.png"))
    assert stored.dtype == np.uint8
    assert set(np.unique(stored)) <= {0, 255}
    return stored > 0


def eye(sensor, seed):
    objects = scene(seed)[1]
    return (CAMERA.right_eye(), in_right_eye(CAMERA, objects)) if sensor else (CAMERA, objects)


@pytest.mark.parametrize("sensor", ["", "_right"])
def test_masks_counts_and_boxes_are_those_of_the_traced_scene(bop, sensor):
    hidden = cut = 0
    for image, infos in load(bop / SCENE / f"scene_gt_info{sensor}.json").items():
        camera, objects = eye(sensor, int(image))
        depth, instances = trace_instances(camera, objects)
        stored = np.array(Image.open(bop / SCENE / f"depth{sensor}" / f"{int(image):06d}.png"))
        scale = load(bop / SCENE / f"scene_camera{sensor}.json")[image]["depth_scale"]
        assert np.abs(stored * scale / 1000 - depth)[instances > 0].mean() < 0.002
        for count, info in enumerate(infos):
            full, visible = (
                mask(bop / SCENE / f"{k}{sensor}", int(image), count) for k in ("mask", "mask_visib")
            )
            wide = trace_instances(camera.cropped(-160, -96, 480, 288), objects[count : count + 1])[1] > 0
            assert (full != wide[96:192, 160:320]).sum() <= 1
            # In the right eye the post's outline is known only to a pixel.
            assert (visible != (instances == count + 1)).sum() <= (0.06 * full.sum() if sensor else 0)
            assert info["px_count_all"] == pytest.approx(wide.sum(), abs=1)
            assert info["px_count_visib"] == visible.sum()
            assert info["px_count_valid"] == (stored[full] > 0).sum()
            assert info["visib_fract"] == pytest.approx(visible.sum() / info["px_count_all"])
            for key, pixels, shift in (("bbox_obj", wide, (160, 96)), ("bbox_visib", visible, 0)):
                points = np.argwhere(pixels)[:, ::-1] - shift
                expected = [*points.min(axis=0), *np.ptp(points, axis=0)] if visible.any() else [-1] * 4
                assert info[key] == expected
            hidden, cut = hidden + (visible.sum() < 0.7 * full.sum()), cut + (full.sum() < wide.sum())
    assert hidden > 1
    assert cut > 1


@pytest.mark.parametrize("sensor", ["", "_right"])
def test_the_meshes_at_their_poses_cover_their_masks(bop, sensor):
    entry = load(bop / SCENE / f"scene_camera{sensor}.json")["1"]
    fx, _, cx, _, fy, cy, *_ = entry["cam_K"]
    camera = replace(CAMERA, fx=fx, fy=fy, cx=cx, cy=cy)
    world = np.reshape(entry["cam_R_w2c"], (3, 3)).T
    for count, pose in enumerate(load(bop / SCENE / f"scene_gt{sensor}.json")["1"]):
        triangles = read_triangles(bop / "models" / f"obj_{pose['obj_id']:06d}.ply") / 1000
        model = PosedObject(
            id=1, name="", shape="mesh", symmetry="none", size=np.ones(3) / 4, triangles=triangles
        )
        posed = model.moved(np.reshape(pose["cam_R_m2c"], (3, 3)), np.array(pose["cam_t_m2c"]) / 1000)
        drawn, full = trace_instances(camera, [posed])[1] > 0, mask(bop / SCENE / f"mask{sensor}", 1, count)
        assert (drawn != full).sum() <= 0.02 * full.sum() + 1
        x, _, z = world @ np.subtract(pose["cam_t_m2c"], entry["cam_t_w2c"])
        assert (x / 210, z) == pytest.approx((round(x / 210), 100), abs=1e-3)


def test_a_solid_has_one_model_however_it_lies_with_only_its_true_symmetries(bop):
    models = {info["primitivepose"]["name"]: info for info in load(bop / "models/models_info.json").values()}
    assert len(list(bop.glob("models/*.ply"))) == len(models) == 5
    counts = {
        name: tuple(len(info.get(f"symmetries_{kind}", ())) for kind in ("discrete", "continuous"))
        for name, info in models.items()
    }
    assert counts == {"cuboid": (3, 0), "cylinder": (1, 1), "sphere": (0, 3), "cup": (0, 1), "tee": (1, 0)}
    assert models["cylinder"]["diameter"] == pytest.approx(np.hypot(70, 130))
    assert [models["cylinder"][key] for key in ("min_x", "size_x", "min_z")] == pytest.approx([-35, 70, -65])


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_a_mesh_faces_outwards_and_fills_its_box(model):
    vertices, normals, faces = object_mesh(model)
    mesh = trimesh.Trimesh(vertices, faces, process=False)
    cup = 0.04**2 * (0.02 + 0.1 * (1 + 0.7 + 0.49) / 3 * 0.36)
    volumes = {"cuboid": 8.1e-4, "cylinder": np.pi * 0.035**2 * 0.13, "sphere": np.pi * 0.09**3 / 6}
    volumes |= {"cup": np.pi * cup, "tee": 2.52e-4}
    assert mesh.volume == pytest.approx(volumes[model.name], rel=0.02)
    assert (normals[faces] * mesh.face_normals[:, None]).sum(axis=-1).min() > 0.98
    assert mesh.extents == pytest.approx(model.size)
    assert widest_span(vertices) == pytest.approx(pdist(vertices).max())


def test_the_widest_span_is_found_in_any_cloud():
    for seed in range(20):
        points = np.random.default_rng(seed).normal(size=(400, 3)) + seed % 2
        assert widest_span(points) == pytest.approx(pdist(points).max())


def test_a_set_comes_back_with_its_names_cameras_images_and_labels(frames, bop):
    before, after = open_frames(frames), open_frames(bop)
    assert list(after) == list(before)
    for name, old in before.items():
        new = after[name]
        assert new.camera == old.camera
        assert new.world_to_camera == pytest.approx(old.world_to_camera, abs=1e-8)
        assert_same_solids(CAMERA, old.objects, new.objects)
        for a, b in zip(old.objects, new.objects, strict=True):
            assert (b.shape, b.symmetry, b.bbox) == (a.shape, a.symmetry, a.bbox)
            assert (b.occlusion, b.truncation) == pytest.approx((a.occlusion, a.truncation), abs=1e-5)
        for kind in ("left", "right", "depth"):
            images = load_image(before.path(name), old, kind), load_image(after.path(name), new, kind)
            np.testing.assert_allclose(*images, rtol=1e-6)
    first = before["000/000000"].objects[:5], after["000/000000"].objects[:5]
    assert np.allclose(*([one.rotation for one in objects] for objects in first), atol=1e-8)
    right = open_frames(bop, sensor="right")["000/000000"]
    assert right.objects[0].translation == pytest.approx(first[0][0].translation - (0.06, 0, 0))


def test_the_targets_count_the_instances_that_show(bop):
    infos = load(bop / SCENE / "scene_gt_info.json").values()
    shown = sum(info["visib_fract"] >= 0.1 for listed in infos for info in listed)
    assert sum(target["inst_count"] for target in load(bop / "test_targets_bop19.json")) == shown
    assert (bop / "models_eval" / "obj_000001.ply").is_file()


def test_models_beyond_the_limit_start_another_whole_data_set(tmp_path, monkeypatch):
    monkeypatch.setattr(bop_writing, "FRAMES_PER_FOLDER", 2)
    objects = sample(0).frame.objects[:2]
    for count in range(7):
        grown = tuple(replace(one, size=one.size * (1 + count / 10)) for one in objects)
        write_frame(tmp_path / "in" / f"{count}.json", Frame(CAMERA, grown))
    converted = convert(tmp_path / "in", tmp_path / "out", "bop", models_per_part=7)
    scenes = sorted(path.relative_to(tmp_path / "out").as_posix() for path in tmp_path.glob("out/*/train/*"))
    assert scenes == [f"part_00{scene // 2}/train/00000{scene}" for scene in range(5)]
    assert list(load(tmp_path / "out/part_001/models/models_info.json")) == list("123456")
    assert "3 data sets" in converted.notes[0]
    sizes = [frame.objects[0].size / objects[0].size for frame in open_frames(tmp_path / "out").values()]
    assert np.array(sizes)[:, 0] == pytest.approx(1 + np.arange(7) / 10)
    assert list(open_frames(tmp_path / "out/part_001")) == ["3", "4", "5"]


def test_detections_keep_their_scores_and_are_hidden_by_the_depth_not_by_a_stale_map(tmp_path):
    one = sample(0)
    source = write_set(tmp_path / "in", 1, score=0.75)
    frame = open_frames(source)["000/000000"]
    renumbered = tuple(replace(each, id=11 - each.id) for each in frame.objects)
    write_frame(source / "000/000000.json", replace(frame, objects=renumbered))
    convert(source, tmp_path / "out", "bop")
    for count in range(10):
        assert (
            mask(tmp_path / "out/train/000000/mask_visib", 0, count) != (one.instances == count + 1)
        ).sum() < 2
    assert {each.score for each in open_frames(tmp_path / "out")["000/000000"].objects} == {0.75}


def test_disparity_stands_in_for_missing_depth(tmp_path):
    convert(write_set(tmp_path / "in", 1, ["disparity"]), tmp_path / "out", "bop")
    back = open_frames(tmp_path / "out")
    depth = load_image(back.path("000/000000"), back["000/000000"], "depth")
    assert np.nanmedian(np.abs(depth - sample(0).depth)) < 0.003
    assert not list(tmp_path.glob("out/train/*/*right*"))


def test_a_mesh_known_only_by_its_box_keeps_its_own_visible_share(frames, tmp_path):
    convert(write_set(tmp_path / "in", 1, shape="mesh", parts=()), tmp_path / "out", "bop")
    infos = load(tmp_path / "out/train/000000/scene_gt_info.json")["0"]
    for info, one in zip(infos, sample(0).frame.objects, strict=True):
        assert info["visib_fract"] == pytest.approx((1 - one.occlusion) * (1 - one.truncation), abs=0.01)


def test_visibility_is_measured_where_a_set_does_not_state_it(frames, tmp_path):
    convert(frames / "000/000000.json", tmp_path, "bop")
    (tmp_path / "train/000000/scene_gt_info.json").unlink()
    for read, true in zip(open_frames(tmp_path)["000000"].objects, sample(0).frame.objects, strict=True):
        assert (read.occlusion, read.truncation) == pytest.approx((true.occlusion, true.truncation), abs=0.01)
