"""`track`, `pp.track_files` and `pp.Tracker` with the shipped detector."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

import primitivepose as pp
from primitivepose.geometry.transforms import invert
from support.run import contents, primitivepose
from support.walks import CAMERA, OBJECTS, id_of, looking, view

POSES = [looking(4 * at) for at in range(4)]
MILLIMETRES = [np.nan_to_num(1000 * view(pose).depth).round().astype(np.uint16) for pose in POSES]
IMAGES = [view(pose).left for pose in POSES]


@pytest.fixture(scope="module")
def detector():
    return pp.Detector()


def store(folder, posed=False, **keys):
    for at, pose in enumerate(POSES):
        files = {"left": f"{at}_left.png", "depth": f"{at}_depth.png"}
        pp.write_image(folder / files["left"], IMAGES[at])
        pp.write_image(folder / files["depth"], MILLIMETRES[at])
        frame = pp.Frame(CAMERA, (), pose if posed else None, files, depth_scale=0.001, **keys)
        pp.write_frame(folder / f"{at}.json", frame)
    return folder


def test_the_command_writes_poses_steady_ids_masks_and_the_worlds_objects(tmp_path):
    walk = store(tmp_path / "walk", extra={"note": "mine"})
    out = walk / "tracked"
    run = primitivepose("track", walk, "--out", out)
    assert (run.returncode, run.stdout) == (0, f"3 objects in 4 frames in {out}\n")
    samples = [pp.load_sample(out / f"{at}.json") for at in range(4)]
    ids = [[id_of(obj, one, pose) for obj in OBJECTS] for one, pose in zip(samples, POSES, strict=True)]
    assert ids == ids[:1] * 4 and set(ids[0]) == {1, 2, 3} == set(np.unique(samples[0].instances)) - {0}
    last = samples[-1].frame
    assert last.world_to_camera[:3, 2] == pytest.approx(POSES[-1][:3, 2], abs=0.01)
    assert invert(last.world_to_camera)[2, 3] == pytest.approx(invert(POSES[-1])[2, 3], abs=0.003)
    assert (last.scene, last.extra["note"], last.extra["tracking"]) == ("walk", "mine", "estimated")
    (scene,) = json.loads((out / "tracked_objects.json").read_text())["scenes"]
    for listed, obj in zip(scene["objects"], last.objects, strict=True):
        assert listed["translation"] == pytest.approx(
            obj.transformed(invert(last.world_to_camera)).translation
        )
    assert len(pp.find_frames(walk)) == len(list(out.glob("*.overlay.jpg"))) == 4
    assert not (out / ".detections").exists()


def test_scenes_are_tracked_apart_and_a_lost_frame_has_no_pose(tmp_path, detector, caplog):
    store(tmp_path / "in" / "a", posed=True), store(tmp_path / "in" / "b")
    pp.write_image(tmp_path / "in/b/2_depth.png", np.full_like(MILLIMETRES[2], 900))
    (tmp_path / "in/a/1_left.png").write_bytes(b"cut")
    report = pp.track_files(tmp_path / "in", out=tmp_path / "out", detector=detector, overlay=False)
    assert (report.lost, report.objects) == (
        [tmp_path / "out/b/2.json"],
        6,
    ) and "lost in 1 of 8" in caplog.text
    frames = [pp.read_frame(path) for path in report.written]
    assert [frame.scene for frame in frames] == list("aaaabbbb")
    assert frames[1].world_to_camera == pytest.approx(POSES[1], abs=1e-8)
    assert [frame.world_to_camera is None for frame in frames[4:]] == [False, False, True, False]


def test_a_second_run_replaces_its_own_frames_and_keeps_an_edited_one(tmp_path, detector):
    walk, out = store(tmp_path / "walk", posed=True), tmp_path / "out"
    pp.track_files(walk, out=out, detector=detector)
    pp.track_files(walk, out=out, detector=detector, every=2, estimate_poses=True)
    assert {path.name[0] for path in out.glob("[0-9]*")} == {"0", "2"}
    frame = pp.read_frame(out / "2.json")
    assert frame.extra["tracking"] == "estimated"
    pp.write_frame(out / "2.json", replace(frame, objects=()))
    unrelated = store(tmp_path / "set", posed=True, extra={"seed": 0, "index": 0})
    before = contents(tmp_path)
    for source, place, cause in (
        (walk, out, "edited"),
        (walk, walk, "input"),
        (unrelated, out, "scene of its own"),
    ):
        with pytest.raises(pp.UserError, match=cause):
            pp.track_files(source, out=place, detector=detector)
    assert contents(tmp_path) == before


def test_a_bag_gives_the_boxes_of_the_same_frames_as_files_and_a_bag_of_results(tmp_path, detector):
    pytest.importorskip("rosbags")
    from support.bags import Messages

    ros, entries = Messages(), []
    for at in range(4):
        entries += [
            ("/camera/aligned_depth_to_color/camera_info", ros.info(CAMERA, at / 30)),
            ("/camera/aligned_depth_to_color/image_raw", ros.image(MILLIMETRES[at], "16UC1", at / 30)),
            ("/camera/color/image_raw", ros.image(IMAGES[at], "rgb8", at / 30)),
        ]
    bag, boxes = ros.write(tmp_path / "walk", entries), tmp_path / "boxes.mcap"
    from_bag = pp.track_files(bag, out=tmp_path / "a", detector=detector, bag=boxes).written
    from_files = pp.track_files(store(tmp_path / "files"), out=tmp_path / "b", detector=detector).written
    shutil.rmtree(bag)
    for one, other in zip(map(pp.load_sample, from_bag), map(pp.read_frame, from_files), strict=True):
        assert pp.box_iou(one.frame.objects, other.objects) == pytest.approx([1] * 3, abs=1e-3)
        assert one.left is not None and one.depth is not None
    assert boxes.stat().st_size


def test_a_live_tracker_takes_arrays_and_a_robots_pose(detector):
    tracker = pp.Tracker(detector)
    for pose, image, depth in zip(POSES, IMAGES, MILLIMETRES, strict=True):
        result = tracker(image[..., 1], camera=CAMERA, depth=depth, scale=0.001, pose=invert(pose))
    assert not tracker.lost and {id_of(obj, result) for obj in OBJECTS} == {1, 2, 3}
    assert all(result.mask(obj).sum() > 500 for obj in result.objects)
    assert all(pp.box_iou(obj, tracker.objects, obj.symmetry).max() > 0.8 for obj in OBJECTS)
    with pytest.raises(pp.UserError, match="same pixels"):
        tracker(image[::2], camera=CAMERA, depth=depth, scale=0.001)


def test_one_frame_gives_a_pose_and_says_why_it_has_no_objects(tmp_path, detector, caplog):
    report = pp.track_files(store(tmp_path) / "0.json", out=tmp_path / "out", detector=detector)
    assert (len(report.written), report.lost, report.objects) == (
        1,
        [],
        0,
    ) and "two detections" in caplog.text
