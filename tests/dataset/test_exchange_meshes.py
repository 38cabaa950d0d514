"""Sets whose objects are stored meshes."""

import shutil
import tarfile
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

import primitivepose as pp
from primitivepose.dataset.exchange.masks.raster import rasterise
from primitivepose.dataset.formats.mesh_files import encode_model
from primitivepose.dataset.models import model_name, with_models
from primitivepose.dataset.outputs import OutputGuard
from primitivepose.dataset.storage import load_image
from primitivepose.dataset.verify import verify_folder
from primitivepose.geometry.mesh_model import make_model
from primitivepose.geometry.poses import PoseSpace
from primitivepose.geometry.raycast import Window, cast_object
from primitivepose.geometry.transforms import axis_rotation
from primitivepose.geometry.visibility import measure_visibility, trace_instances
from support.exchange import CAMERA, assert_same_solids, load


def model_of(name, mesh, **paint):
    model = make_model(name, mesh.vertices, mesh.faces)
    return replace(model, parts=(replace(model.parts[0], **paint),))


CONE = model_of(
    "cone", trimesh.creation.cone(0.05, 0.15, 24), colours=np.full((48, 3, 3), (200, 10, 30), np.uint8)
)
RING = model_of(
    "ring",
    trimesh.creation.torus(0.06, 0.02, 8, 4),
    uv=np.full((64, 3, 2), (0.25, 0.75), np.float32),
    image=np.full((2, 2, 3), 99, np.uint8),
)


def posed(seed):
    """A ring, two cones, and a cone at half the size."""
    rotations = Rotation.random(4, seed).as_matrix()
    objects = []
    for index, (model, scale) in enumerate([(RING, 1), (CONE, 1), (CONE, 1), (CONE, 0.5)]):
        pose = {"rotation": rotations[index], "translation": np.array([0.11 * index - 0.17, 0, 0.5])}
        known = {"triangles": model.triangles * scale, "extra": {"model": f"../{model_name(model.key)}"}}
        symmetry = "revolution" if model is CONE else "none"
        objects.append(
            pp.PosedObject(
                id=index + 1,
                name=model.name,
                shape="mesh",
                symmetry=symmetry,
                size=model.size * scale,
                **pose,
                **known,
            )
        )
    return objects


@pytest.fixture
def frames(tmp_path):
    (tmp_path / "set/models").mkdir(parents=True)
    for model in (CONE, RING):
        (tmp_path / "set" / model_name(model.key)).write_bytes(encode_model(model))
    for seed in range(2):
        depth, instances = trace_instances(CAMERA, posed(seed))
        objects = tuple(measure_visibility(CAMERA, obj, instances) for obj in posed(seed))
        views = np.zeros((2, 96, 160, 3), np.uint8)
        sample = pp.Sample(
            pp.Frame(CAMERA, objects), *views, depth=np.where(instances, depth, np.nan), instances=instances
        )
        pp.save_sample(tmp_path / f"set/000/{seed}.json", sample)
    return tmp_path / "set"


def test_the_rasteriser_agrees_with_the_ray_caster():
    window = Window(-7, 11, 150, 90)
    for obj in (obj for seed in range(5) for obj in posed(seed)):
        assert rasterise(CAMERA, obj, window) == pytest.approx(cast_object(CAMERA, obj, window), abs=1e-6)


def test_bop_gets_the_real_models_by_name_and_they_render_to_its_depth(frames, tmp_path):
    assert not pp.convert(frames, tmp_path / "bop", "bop").notes
    truths = load(tmp_path / "bop/train/000000/scene_gt.json").values()
    assert [[entry["obj_id"] for entry in entries] for entries in truths] == [[2, 1, 1, 3]] * 2
    cone = load(tmp_path / "bop/models/models_info.json")["1"]
    assert cone["symmetries_continuous"][0]["axis"] == [0, 0, 1]
    assert "symmetries_discrete" not in cone
    assert trimesh.load(tmp_path / "bop/models/obj_000001.ply").visual.main_color[:3].tolist() == [
        200,
        10,
        30,
    ]
    assert trimesh.load(tmp_path / "bop/models/obj_000002.ply").visual.uv[0].tolist() == [0.25, 0.75]
    assert pp.read_image(tmp_path / "bop/models/obj_000002.png").mean() == 99
    for sensor in (None, "right"):
        exported = pp.open_frames(tmp_path / "bop", sensor=sensor)
        for name, frame in exported.items():
            rendered = trace_instances(frame.camera, frame.objects)[0].clip(max=9)
            stored = np.nan_to_num(load_image(exported.path(name), frame, "depth"), nan=9)
            assert (np.abs(rendered - stored) > 0.001).sum() < 3 < (stored < 9).sum()


@pytest.mark.parametrize("via", ["bop", "sileane", "frames", "webdataset"])
def test_the_models_survive_every_format_that_has_them(frames, tmp_path, via):
    pp.convert(frames, tmp_path / "deep/out", via)
    if via != "frames":
        shutil.rmtree(frames)
    if via == "webdataset":
        with tarfile.open(tmp_path / "deep/out/shard-000000.tar") as shard:
            assert sum(name.endswith(".glb") for name in shard.getnames()) == 2
            shard.extractall(tmp_path / "deep/out", filter="data")
    pp.convert(tmp_path / "deep/out", tmp_path / "back", "frames")
    path = tmp_path / "back/000/1.json"
    assert_same_solids(CAMERA, with_models(pp.read_frame(path), path).objects, posed(1))


def test_a_mesh_without_a_model_is_named_and_keeps_its_surface_in_the_right_eye(frames, tmp_path):
    path = frames / "000/0.json"
    frame = pp.read_frame(path)
    pp.write_frame(path, replace(frame, objects=tuple(replace(obj, extra={}) for obj in frame.objects)))
    assert "box stands in: 4" in pp.convert(path, tmp_path / "bop", "bop").notes[0]
    exported = pp.open_frames(tmp_path / "bop", sensor="right")
    depth = load_image(exported.path("0"), exported["0"], "depth")
    moved = [obj.moved(np.eye(3), np.array([-CAMERA.baseline, 0, 0])) for obj in posed(0)]
    true = trace_instances(CAMERA.right_eye(), moved)[0]
    assert (np.abs(depth - true) < 0.005).sum() > 0.8 * max(np.isfinite(true).sum(), np.isfinite(depth).sum())


def test_verify_names_a_damaged_or_missing_model_once_and_the_guard_keeps_it(frames):
    cone, ring = sorted(frames.glob("models/*"))
    assert not verify_folder(frames).problems
    with pytest.raises(pp.UserError, match="belongs to the frame"):
        OutputGuard("view", [frames]).check(cone)
    cone.write_bytes(cone.read_bytes()[:-50])
    ring.unlink()
    damaged, missing = verify_folder(frames).problems
    assert (f"{cone} is damaged" in damaged, f"{ring} is missing" in missing) == (True, True)
    assert verify_folder(frames, quick=True).problems == [missing]


def test_poses_are_scored_by_the_mesh_s_own_surface_and_stated_symmetry(frames):
    def found(index, rotation, threshold=0.1):
        true = posed(0)[index]
        moved = replace(true, rotation=true.rotation @ rotation, triangles=None, extra={})
        options = {"pose_threshold": threshold, "pose_occlusion": 1}
        return pp.evaluate(
            frames / "000/0.json", pp.Frame(CAMERA, (moved,)), **options
        ).instances.true_positives

    assert [
        found(1, axis_rotation(2, 1)),
        found(1, axis_rotation(0, np.pi)),
        found(0, axis_rotation(2, 1)),
    ] == [1, 0, 0]
    for index in (0, 3):
        true, tilt = posed(0)[index], axis_rotation(0, 0.2)
        space = PoseSpace.of(true)
        fraction = space.distance(true, replace(true, rotation=true.rotation @ tilt)) / space.diameter
        assert [found(index, tilt, fraction * factor) for factor in (0.999, 1.001)] == [0, 1]
    shutil.rmtree(frames / "models")
    assert "is absent" in pp.evaluate(frames, frames).notes[0]
