"""Other people's files, typed here as their makers' documents describe them."""

import pickle
import shutil
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from PIL import Image

from primitivepose.dataset.exchange.convert import convert
from primitivepose.dataset.exchange.opening import open_frames
from primitivepose.dataset.frame import write_frame
from primitivepose.dataset.gt_yml import write_gt_yml
from primitivepose.dataset.storage import load_sample
from primitivepose.evaluation import evaluate
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.poses import PoseSpace
from support.exchange import CAMERA, dump, load, sample

QUARTER = [0, -1, 0, 1, 0, 0, 0, 0, 1]
HEADER = "scene_id,im_id,obj_id,score,R,t,time"
ROW = "48,1,1,0.9,0 -1 0 1 0 0 0 0 1,10 20 800,-1"


def write_box_mesh(path, size, centre, encoding):
    path.write_bytes(
        trimesh.creation.box(size).apply_translation(centre).export(file_type="ply", encoding=encoding)
    )


@pytest.fixture
def bop(tmp_path):
    """Model 1 is off its origin, and model 2 revolves about its y."""
    root = tmp_path / "ycbv"
    box = {"min_x": -10, "min_y": -30, "min_z": -50, "size_x": 40, "size_y": 60, "size_z": 100}
    can = {"min_x": -20, "min_y": -45, "min_z": -20, "size_x": 40, "size_y": 90, "size_z": 40}
    can["symmetries_continuous"] = [{"axis": [0, 1, 0], "offset": [0, 0, 0]}]
    box["symmetries_discrete"] = [[1, 0, 0, 0, 0, -1, 0, 0, 0, 0, -1, 0, 0, 0, 0, 1]]
    dump(root / "models/models_info.json", {"1": box, "2": can})
    write_box_mesh(root / "models/obj_000001.ply", (40, 60, 100), (10, 0, 0), "binary")
    dump(root / "camera_uw.json", {"width": 640, "height": 480})
    camera = {"cam_K": [500, 0, 320, 0, 501, 240, 0, 0, 1], "depth_scale": 0.1}
    poses = [
        {"obj_id": 1, "cam_R_m2c": QUARTER, "cam_t_m2c": [10, 20, 800]},
        {"obj_id": 2, "cam_R_m2c": [1.01, 0, 0, 0, 1, 0, 0, 0, 0.99], "cam_t_m2c": [-510, 0, 800]},
    ]
    infos = [
        {"bbox_obj": [300, 200, 50, 40], "px_count_all": 2000, "px_count_valid": 1500, "visib_fract": 0.7},
        {"bbox_obj": [-10, 200, 25, 60], "px_count_all": 1000, "px_count_valid": 600, "visib_fract": 0.45},
    ]
    for name, value in (("camera", camera), ("gt", poses), ("gt_info", infos)):
        dump(root / f"test/000048/scene_{name}.json", {"1": value, "36": value})
        dump(root / f"train_pbr/000000/scene_{name}.json", {"0": value})
    return root


def results(bop, text):
    path = bop.parent / "method_ycbv-test.csv"
    path.write_text(text, "utf-8", newline="")
    return open_frames(path, open_frames(bop))


def test_a_bop_model_becomes_its_box_in_metres_with_its_symmetries(bop):
    frames = pickle.loads(pickle.dumps(open_frames(bop)))
    assert list(frames) == ["000048/000001", "000048/000036"]
    frame = frames["000048/000036"]
    box, can = frame.objects
    assert (frame.camera.width, frame.camera.fy, frame.camera.cx) == (640, 501, 320)
    assert [*box.translation, *box.size] == pytest.approx([0.01, 0.03, 0.8, 0.04, 0.06, 0.1])
    assert box.triangles.max(axis=(0, 1)) == pytest.approx(box.size / 2)
    assert (box.name, box.symmetry, len(PoseSpace.of(box).symmetries)) == ("obj_000001", "none", 2)
    assert (can.symmetry, PoseSpace.of(can).reversible) == ("revolution", False)
    assert [*can.size, *can.rotation[:, 2]] == pytest.approx([0.04, 0.04, 0.09, 0, 1, 0])
    assert (box.bbox, can.bbox) == ((300, 200, 350, 240), (0, 200, 15, 260))
    assert [box.occlusion, box.truncation, can.occlusion, can.truncation] == pytest.approx(
        [0.3, 0, 0.25, 0.4]
    )


def test_a_split_a_scene_or_its_file_can_be_named_and_the_targets_narrow_a_test_split(bop):
    for folder in ("train_pbr", "train_pbr/000000", "train_pbr/000000/scene_gt.json"):
        assert [len(frame.objects) for frame in open_frames(bop / folder).values()] == [2]
    dump(bop / "test_targets_bop19.json", [{"scene_id": 48, "im_id": 36, "obj_id": 1, "inst_count": 1}])
    assert list(open_frames(bop)) == ["000048/000036"]
    assert "left out" in open_frames(bop).notes[0]
    (bop / "train_pbr").rename(bop / "test_kinect")
    with pytest.raises(UserError, match="splits test, test_kinect"):
        open_frames(bop)


def test_a_set_of_several_cameras_asks_for_one(bop):
    for file in list(bop.glob("test/*/*.json")):
        file.rename(file.with_stem(f"{file.stem}_xyz"))
    with pytest.raises(UserError, match="`sensor=`: xyz"):
        open_frames(bop)
    assert len(open_frames(bop, sensor="xyz")["000048/000001"].objects) == 2


def test_a_bop_set_becomes_frames_that_find_its_images(bop, tmp_path):
    (bop / "test/000048/depth").mkdir()
    Image.fromarray(np.full((48, 64), 8000, np.uint16)).save(bop / "test/000048/depth/000001.png")
    convert(bop, tmp_path / "frames", "frames")
    assert load_sample(tmp_path / "frames/000048/000001.json").depth == pytest.approx(np.full((48, 64), 0.8))
    assert evaluate(bop, tmp_path / "frames").mean_iou == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\n{ROW}",
        f"{ROW}\n",
        f"\ufeff{HEADER}\r\n{ROW}\r\n\r\n,,,,,,\r\n",
        f"{HEADER}\n{ROW}".replace(",", ";"),
        f"Results of our method\n\n{HEADER.upper()}\n{ROW}\n{HEADER}\n",
        'score,t,R,obj_id,im_id,scene_id\n0.9,"[10, 20, 8e2]","[[0 -1 0]\n [1 0 0]\n [0 0 1]]",1.0,000001,48',
    ],
)
def test_results_are_the_same_however_the_table_was_saved(bop, text):
    ((name, frame),) = results(bop, text).items()
    (found,) = frame.objects
    assert (name, found.name, found.score) == ("000048/000001", "obj_000001", 0.9)
    assert found.corners() == pytest.approx(open_frames(bop)[name].objects[0].corners())


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (ROW.replace("10 20 800", "0.01 0.02 0.8"), "`t` puts the objects 0.8 mm away"),
        (ROW.replace("10 20 800", "10 nan 800"), "line 2: `t`"),
        (ROW.replace("0 -1 0", "0 1 0"), "line 2: `R` is scaled or mirrored"),
        (ROW.replace("48,1,1", "48,1,7"), "`obj_id` is 7"),
        (ROW.replace("0.9", "0,9"), "line 2 has 8 cells"),
        (ROW.replace("48,", "49,"), "give the split it is for"),
    ],
)
def test_a_faulty_result_is_named_by_line_and_field(bop, row, message):
    with pytest.raises(UserError, match=message):
        dict(results(bop, f"{HEADER}\n{row}\n"))


def test_one_wild_estimate_is_scored_and_an_empty_file_is_not(bop):
    wild = ROW.replace("10 20 800", "0 0 0.1")
    assert len(results(bop, f"{ROW}\n{wild}\n{ROW}")["000048/000001"].objects) == 3
    assert not results(bop, HEADER)
    with pytest.raises(UserError, match="is empty"):
        results(bop, "")


def test_results_are_scored_with_the_models_own_symmetry(bop):
    flipped = ROW.replace("0 -1 0 1 0 0 0 0 1", "0 1 0 1 0 0 0 0 -1")
    rotated = ROW.replace("48,1,", "48,36,").replace("0 -1 0 1 0 0 0 0 1,10 20", "0 1 0 -1 0 0 0 0 1,10 40")
    scores = evaluate(bop, results(bop, f"{HEADER}\n{flipped}\n{rotated}\n").root)
    assert scores.mean_iou == pytest.approx(0.5)
    assert (scores.instances.true_positives, scores.instances.false_positives) == (1, 1)


def test_damaged_bop_files_are_named(bop):
    mesh = bop / "models/obj_000001.ply"
    write_box_mesh(mesh, (0.04, 0.06, 0.1), (0, 0, 0), "ascii")
    with pytest.raises(UserError, match="give both in millimetres"):
        open_frames(bop)["000048/000001"]
    mesh.write_bytes(mesh.read_bytes()[:-24])
    with pytest.raises(UserError, match=r"obj_000001\.ply is damaged"):
        open_frames(bop)["000048/000001"]
    dump(bop / "test/000048/scene_gt.json", {"1": [{"obj_id": 2, "cam_R_m2c": QUARTER}]})
    with pytest.raises(UserError, match=r"scene_gt\.json, image 1: `cam_t_m2c` is missing"):
        open_frames(bop)["000048/000001"]


@pytest.fixture
def sileane(tmp_path):
    """A camera 1.5 m above the world's origin, looking down."""
    root = tmp_path / "gear"
    poses = [{"R": np.eye(3).tolist(), "t": [x, 0.2, 0.1], "occlusion_rate": x} for x in (0, 0.3, 0.8)]
    dump(root / "gt/gear_1.json", poses)
    utils = {"type": "RevolutionPoseUtils", "lambda": 0.03, "rotoreflection_symmetry": True}
    dump(root / "poseutils.json", utils | {"distance_threshold": 0.01})
    write_box_mesh(root / "mesh.ply", (0.08, 0.08, 0.04), (0, 0, 0.005), "ascii")
    text = "width\t6\nheight\t4\nfu\t9\nfv\t9\ncu\t2.5\ncv\t1.5\nclip_start\t1\nclip_end\t2\n"
    (root / "camera_params.txt").write_text(
        f"{text}# Where\nlocation\t0\t0\t1.5\nrotation\t1e-008\t1\t0\t0\n"
    )
    return root


def test_sileane_poses_move_from_the_world_to_the_camera(sileane):
    for folder in (sileane, sileane / "gt"):
        gear = open_frames(folder)["gear_1"].objects[1]
        assert [*gear.translation, *gear.size] == pytest.approx(
            [0.3, -0.2, 1.395, 0.08, 0.08, 0.04], abs=1e-6
        )
        assert (gear.symmetry, gear.occlusion) == ("revolution", 0.3)
    space = PoseSpace.of(gear)
    assert [space.arm, space.threshold, *space.centroid] == pytest.approx([0.03, 0.01, 0, 0, -0.005])


def test_sileane_results_are_scored_with_its_threshold(sileane, tmp_path):
    flip = np.diag([1, -1, -1]).tolist()
    found = [{"R": flip, "t": [x, 0.2, 0.1], "score": 1 - x} for x in (0.009, 0.311)]
    folder = dump(tmp_path / "results/gear_1.json", found).parent
    assert evaluate(sileane, folder).instances.ap == pytest.approx(0.5)
    with pytest.raises(UserError, match="give a complete Siléane data set"):
        open_frames(folder)
    dump(
        sileane / "gt/gear_1.json",
        [entry | {"occlusion_rate": 30} for entry in load(sileane / "gt/gear_1.json")],
    )
    with pytest.raises(UserError, match="entry 1: `occlusion_rate` is 30"):
        open_frames(sileane)["gear_1"]


def test_sileane_depth_is_carried_into_frames(sileane, tmp_path):
    (sileane / "depth").mkdir()
    stored = np.tile(np.array([0, 32768, 65535], np.uint16), (4, 2))
    Image.fromarray(stored).save(sileane / "depth/gear_1.PNG")
    convert(sileane, tmp_path / "frames", "frames")
    depth = load_sample(tmp_path / "frames/gear_1.json").depth
    np.testing.assert_allclose(depth[0, :3], [1, 1.5, np.nan], atol=1e-4)


def test_the_authors_yml_files_pair_with_frames_by_their_photos_names(tmp_path):
    frame = sample(0).frame
    frame = replace(frame, objects=frame.objects[:3], files={"left": "../../rgb/shot.png"})
    write_gt_yml(tmp_path / "set/gt/anno_files/shot_gt.yml", frame)
    write_frame(tmp_path / "frames/shot.json", frame)
    assert evaluate(tmp_path / "frames", tmp_path / "set").mean_iou == pytest.approx(1, abs=1e-4)
    (tmp_path / "set/rgb").mkdir()
    Image.new("RGB", (CAMERA.width, CAMERA.height)).save(tmp_path / "set/rgb/shot.png")
    assert evaluate(tmp_path / "set", tmp_path / "frames").mean_iou == pytest.approx(1, abs=1e-4)


def test_what_is_no_source_is_named(tmp_path):
    with pytest.raises(UserError, match="there is no file or folder"):
        open_frames(tmp_path / "gone")
    dump(tmp_path / "camera.json", {"fx": 1})
    with pytest.raises(UserError, match="holds no frame files"):
        open_frames(tmp_path)
    (tmp_path / "results.csv").write_text(HEADER)
    with pytest.raises(UserError, match="give its BOP data set as the truth"):
        open_frames(tmp_path / "results.csv", {})


@pytest.mark.parametrize("unit", [10, 1000])
def test_bop_models_in_another_unit_are_refused(bop, unit):
    (bop / "models/obj_000001.ply").unlink()
    models = load(bop / "models/models_info.json").items()
    lengths = {
        id: {key: value / unit for key, value in info.items() if key[-2] == "_"} for id, info in models
    }
    dump(bop / "models/models_info.json", lengths)
    with pytest.raises(UserError, match=r"models_info\.json are far too small.*millimetres"):
        open_frames(bop)["000048/000001"]


def test_a_bop_set_with_no_public_truth_becomes_frames_without_objects(bop, tmp_path):
    for name in ("models", "train_pbr"):
        shutil.rmtree(bop / name)
    for file in list(bop.glob("test/*/scene_gt*")):
        file.unlink()
    assert "no objects" in convert(bop, tmp_path / "frames", "frames").notes[0]
    assert [frame.objects for frame in open_frames(tmp_path / "frames").values()] == [(), ()]
    with pytest.raises(UserError, match="no `objects`"):
        evaluate(bop, tmp_path / "frames")
