"""ROS bags and messages, in and out."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

pytest.importorskip("rosbags")

from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from primitivepose.dataset.frame import Frame, read_frame
from primitivepose.dataset.images import write_image
from primitivepose.dataset.outputs import OutputGuard
from primitivepose.dataset.storage import load_sample
from primitivepose.detector.detector import Detector
from primitivepose.detector.running import detect_files
from primitivepose.generator.raycast.render import render_views
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.transforms import axis_rotation, invert, rigid
from primitivepose.stereo.importing import import_recordings
from primitivepose.stereo.recordings.options import ReadOptions
from primitivepose.stereo.recordings.reader import Reader
from primitivepose.stereo.recordings.ros.images import decode
from primitivepose.stereo.recordings.ros.messages import from_messages
from primitivepose.stereo.recordings.ros.results import to_messages
from primitivepose.stereo.recordings.ros.writing import write_bag
from support.bags import OPTICAL, START, Messages, compressed_depth, png
from support.boxes import obj
from support.cameras import D1, D2, IDEAL, K1, K2, ideal_pair, opencv_rectification, raw_pair
from support.detect import table_scene

ROS1, ROS2 = Messages(ros1=True), Messages()
MONO, PAIR = replace(IDEAL, baseline=None), ideal_pair()
RGB = PAIR[0]
MILLIMETRES = np.random.default_rng(0).integers(500, 1500, (240, 320)).astype(np.uint16)
MILLIMETRES[:9, 100:] = MILLIMETRES[-1, -5:] = 0
METRES = np.where(MILLIMETRES > 0, MILLIMETRES * np.float32(0.001), np.float32("nan"))
DEPTH, COLOUR = "/camera/aligned_depth_to_color/image_raw", "/camera/color/image_raw"
FORMS = {
    "ros1": (ROS1, "walk.bag", {}),
    "ros1-lz4": (ROS1, "walk.bag", {"compression": "LZ4"}),
    "mcap": (ROS2, "walk", {}),
    "mcap-zstd": (ROS2, "walk", {"compression": "STORAGE"}),
    "sqlite": (ROS2, "walk", {"storage": "SQLITE3"}),
}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(source, **options):
    reader = Reader(source, None, ReadOptions(**options))
    return list(reader), "\n".join(reader.failures)


def rgbd(ros, count, depth=DEPTH):
    for number in range(count):
        time = number / 30
        yield depth.replace("image_raw", "camera_info"), ros.info(MONO, time)
        yield depth, ros.image(MILLIMETRES, "16UC1", time)
        yield COLOUR, ros.image(RGB // (number + 1), "rgb8", time + 0.004)


def stereo(times, views=PAIR, name="image_rect", raw=(None, None)):
    for eye, side in enumerate(("left", "right")):
        yield f"/stereo/{side}/camera_info", ROS2.info(IDEAL, frame=side, right=bool(eye), raw=raw[eye])
        yield from (
            (f"/stereo/{side}/{name}", ROS2.image(views[eye], "rgb8", time, side)) for time in times[eye]
        )


@pytest.mark.parametrize("form", FORMS)
def test_a_bag_gives_its_depth_and_colour_and_a_cut_one_what_it_holds(tmp_path, caplog, form):
    ros, name, options = FORMS[form]
    path = ros.write(tmp_path / name, rgbd(ros, 8), **options)
    observations, failures = read(path, every=3)
    assert [one.name for one in observations] == [f"walk/00000{n}.json" for n in (0, 3, 6)]
    for number, one in zip((0, 3, 6), observations, strict=True):
        assert one.frame.camera == MONO and one.frame.stamp == pytest.approx(
            START / 1e9 + number / 30, abs=1e-6
        )
        assert np.array_equal(one.depth, METRES, equal_nan=True) and np.array_equal(
            one.left, RGB // (number + 1)
        )
    assert not failures and not caplog.text

    file = path if path.is_file() else next(path.glob("walk*"))
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 7 // 10])
    for source in path, file:
        observations, failures = read(source)
        assert 4 <= len(observations) <= 6 and not failures and "cut off" in caplog.text
        assert np.array_equal(observations[-1].depth, METRES, equal_nan=True)


def test_a_database_is_read_and_written_in_a_folder_of_any_name(tmp_path, caplog):
    folder = ROS2.write(tmp_path / "a", rgbd(ROS2, 1), "SQLITE3").rename("run #1?")
    assert len(read(folder)[0]) == 1 and not caplog.text
    for _ in range(2):
        write_bag([Frame(MONO)], "out #2/boxes.db3")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out #2", "run #1?"]


def test_a_folder_of_bags_is_read_and_one_that_is_no_bag_is_named(tmp_path):
    (tmp_path / "in").mkdir()
    ROS1.write(tmp_path / "in/a.bag", rgbd(ROS1, 1)).rename("in/a.bag.active")
    (ROS2.write(tmp_path / "in/b", rgbd(ROS2, 1), "SQLITE3") / "metadata.yaml").unlink()
    ROS2.write(tmp_path / "in/c", rgbd(ROS2, 1), compression="FILE")
    (tmp_path / "in/d.mcap").write_text("no bag")
    write_bag([Frame(MONO)], "in/results.mcap")
    OutputGuard("detect").write_frame(tmp_path / "in/earlier/0.json", Frame(MONO))
    observations, failures = read("in")
    assert [one.name[0] for one in observations] == ["a", "b", "c"]
    assert failures.startswith("in/d.mcap is not a ROS bag") and "\n" not in failures


@pytest.mark.parametrize(
    ("message", "tolerance"),
    [
        (ROS2.image(MILLIMETRES, "16UC1", padding=6), 0),
        (ROS2.image(MILLIMETRES, "mono16", padding=3, big=True), 0),
        (ROS2.image(METRES, "32FC1", padding=4, big=True), 0),
        (ROS2.compressed(png(MILLIMETRES), "16UC1; png compressed "), 0),
        (ROS2.compressed(compressed_depth(MILLIMETRES), "16UC1; compressedDepth"), 0),
        (ROS2.compressed(compressed_depth(MILLIMETRES, rvl=True), "16UC1; compressedDepth rvl"), 0),
        (ROS2.compressed(compressed_depth(METRES), "32FC1; compressedDepth png"), 3e-4),
    ],
)
def test_every_form_of_depth_is_read_in_metres(message, tolerance):
    observation = from_messages(message, ROS2.info(MONO))
    assert np.allclose(observation.depth, METRES, rtol=0, atol=tolerance, equal_nan=True)


def test_every_form_of_colour_is_read_as_rgb():
    rgb = np.full((4, 6, 3), (200, 100, 30), np.uint8)
    messages = [
        ROS2.image(rgb[..., ::-1], "bgr8", padding=2),
        ROS2.image(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA), "bgra8"),
        ROS2.compressed(png(rgb[..., ::-1]), "rgb8; png compressed bgr8"),
        ROS2.compressed(cv2.imencode(".jpg", rgb[..., ::-1])[1].tobytes(), "jpeg"),
        ROS2.image(cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_UYVY), "yuv422"),
    ]
    for pattern in "rggb", "bggr", "gbrg", "grbg":
        tile = rgb[0, 0, ["rgb".index(band) for band in pattern]].reshape(2, 2)
        messages.append(ROS2.image(np.tile(tile, (2, 3)), f"bayer_{pattern}8"))
    assert all(np.abs(decode(message).astype(int) - rgb).max() <= 2 for message in messages)
    with pytest.raises(UserError, match="too few"):
        decode(replace(messages[0], data=messages[0].data[:-9]))


def test_views_pair_by_stamp_and_a_lost_one_is_not_replaced_by_its_neighbour(tmp_path, caplog):
    times = np.arange(4) / 60
    observations, _ = read(ROS2.write(tmp_path / "a", stereo([times, np.delete(times, 1) + 0.001])))
    assert [one.name[-6] for one in observations] == ["0", "2", "3"] and "1 of 4 frames" in caplog.text
    assert observations[0].frame.camera == IDEAL and np.array_equal(observations[0].pair.right, PAIR[1])
    assert "synchronised" in read(ROS2.write(tmp_path / "b", stereo([[0], [0.1]])))[1]


def test_the_one_sensible_choice_is_made_and_otherwise_the_choices_are_listed(tmp_path):
    others = [
        ("/camera/depth/image_rect_raw", ROS2.image(MILLIMETRES // 2, "16UC1", frame="depth")),
        ("/camera/depth/camera_info", ROS2.info(MONO, frame="depth")),
        ("/camera/ir/image_raw", ROS2.image(MILLIMETRES, "mono16", frame="depth")),
        ("/camera/confidence/image", ROS2.image(METRES, "32FC1")),
        (
            f"{DEPTH}/compressedDepth",
            ROS2.compressed(compressed_depth(MILLIMETRES // 2), "16UC1; compressedDepth"),
        ),
    ]
    (one,), _ = read(ROS2.write(tmp_path / "a", [*others, *rgbd(ROS2, 1)]))
    assert np.array_equal(one.depth, METRES, equal_nan=True) and np.array_equal(one.left, RGB)

    wrist = "/wrist/depth/image_raw"
    path = ROS2.write(tmp_path / "b", [*rgbd(ROS2, 1), *rgbd(ROS2, 2, wrist), *stereo([[0], [0]])])
    failure = read(path)[1]
    assert all(
        f"`topics={first}" in failure for first in (DEPTH, wrist, "/stereo/left/image_rect,/stereo/right")
    )
    assert len(read(path, topics=[wrist[1:]])[0]) == 2
    assert read(path, topics=["/stereo/left/image_rect,/stereo/right/image_rect"])[0][0].pair
    assert f"no image topic /typo; give `topics=` from {DEPTH} (16uc1)" in read(path, topics=["/typo"])[1]


def test_a_bag_with_no_camera_info_needs_a_camera_and_a_changed_one_is_followed(tmp_path):
    images = [(DEPTH, ROS2.image(MILLIMETRES, "16UC1", time)) for time in (0, 1)]
    assert "no camera_info" in read(ROS2.write(tmp_path / "a", images))[1]
    assert len(read("a", camera=MONO)[0]) == 2
    infos = [("/info", ROS2.info(replace(MONO, fx=300.0 + time), time)) for time in (0, 1)]
    assert [one.frame.camera.fx for one in read(ROS2.write(tmp_path / "b", infos + images))[0]] == [300, 301]


def test_a_realsense_viewers_bag_is_read_in_its_own_unit(tmp_path):
    sensor, zero = "/device_0/sensor_0", (MONO.matrix, np.zeros(5), np.zeros(9), np.zeros(12))
    entries = [
        (f"{sensor}/option/Depth Units/value", ROS1.new("std_msgs/Float32", 0.0001)),
        (f"{sensor}/Depth_0/info/camera_info", ROS1.info(MONO, frame="", raw=zero)),
        (f"{sensor}/Depth_0/image/data", ROS1.image(MILLIMETRES * 10, "mono16", frame="0")),
    ]
    (one,), _ = read(ROS1.write(tmp_path / "a.bag", entries))
    assert np.allclose(one.depth, METRES, equal_nan=True) and one.frame.camera == MONO


def hand_to_base(time):
    return rigid(axis_rotation(2, 3 + 2 * time), np.array([time, 0.2, 0.5]))


MOUNT = rigid(axis_rotation(0, -2.0), np.array([0, 0.05, 0.1]))


@pytest.mark.parametrize("ros", [ROS1, ROS2])
def test_poses_are_interpolated_along_the_tree_and_never_extrapolated(tmp_path, caplog, ros):
    table = rigid(axis_rotation(2, 1.0), np.array([1.0, 0, 0]))
    entries = [("/tf", ros.tf("/base", "hand", hand_to_base(time), time)) for time in (0.01, 0.05, 0.11)]
    entries += [("/tf", ros.tf("map", "base", np.eye(4), 99))]  # Above both frames, so not needed.
    entries += [
        ("/tf_static", ros.tf("hand", OPTICAL, MOUNT)),
        ("/tf_static", ros.tf("base", "table", table)),
    ]
    path = ros.write(tmp_path / ("a.bag" if ros.ros1 else "a"), [*rgbd(ros, 5), *entries])
    poses = [one.frame.world_to_camera for one in read(path, base_frame="table")[0]]
    assert poses[0] is None and poses[4] is None and "2 of 5 frames" in caplog.text
    for number in 1, 2, 3:
        assert np.allclose(poses[number], invert(hand_to_base(number / 30) @ MOUNT) @ table, atol=1e-5)
    assert "as one of base, hand, map, table" in read(path, base_frame="world")[1]


def test_a_raw_pairs_pose_and_boxes_are_those_of_the_frame_that_ros_names(tmp_path):
    r1, r2, p1, p2, _ = opencv_rectification()
    entries = [*stereo([[0], [0]], raw_pair(), "image_raw", [(K1, D1, r1, p1), (K2, D2, r2, p2)])]
    path = ROS2.write(tmp_path / "a", [*entries, ("/tf_static", ROS2.tf("base", "left", MOUNT))])
    (one,), _ = read(path, base_frame="base")
    assert np.allclose(one.frame.world_to_camera, rigid(r1, np.zeros(3)) @ invert(MOUNT), atol=1e-5)
    box = replace(obj(), translation=r1 @ (0.1, 0.2, 0.9))
    centre = to_messages(replace(one.frame, objects=(box,)))[0].detections[0].bbox.center.position
    assert (centre.x, centre.y, centre.z) == pytest.approx((0.1, 0.2, 0.9), abs=1e-5)


def test_a_bag_a_live_node_and_the_same_frames_as_files_give_the_same_boxes(tmp_path):
    scene = table_scene()[0]
    camera = replace(scene.camera.resized(448, 256), baseline=None)
    depth = np.rint(
        np.nan_to_num(render_views(replace(scene, camera=scene.camera.resized(448, 256))).depth) * 1000
    ).astype(np.uint16)
    image, info, detector = ROS2.image(depth, "16UC1"), ROS2.info(camera), Detector(device="cpu")
    write_image("depth.png", depth)
    ROS2.write(tmp_path / "bag", [("/depth/image_rect", image), ("/depth/camera_info", info)])
    reports = (
        detect_files(depth="depth.png", scale=0.001, camera=camera, out="files", detector=detector),
        detect_files("bag", out="from-bag", detector=detector),
    )
    files, bag = (json.loads(report.written[0].read_text())["objects"] for report in reports)
    assert files == bag and len(bag) >= 5
    found = detector.detect(from_messages(image, info))
    detections = to_messages(found.frame)[0]
    assert detections.header.frame_id == OPTICAL
    assert [one.bbox.size.x for one in detections.detections] == pytest.approx(
        [box["size"][0] for box in bag]
    )


def test_an_imported_bag_keeps_its_depth_and_stamps(tmp_path):
    path = ROS2.write(tmp_path / "a", [*rgbd(ROS2, 2), ("/tf_static", ROS2.tf("base", OPTICAL, MOUNT))])
    sample = load_sample(import_recordings(path, None, "out").written[0])
    assert np.array_equal(sample.depth, METRES, equal_nan=True) and np.array_equal(sample.left, RGB)
    assert sample.frame.stamp == pytest.approx(START / 1e9, abs=1e-6)
    assert "or pose" in import_recordings(path, None, "out", base_frame="base").failures[0]
    assert read_frame("out/a/000000.json").world_to_camera is None


@pytest.mark.parametrize("name", ["out.mcap", "out.db3", "out.bag"])
def test_results_are_written_as_a_bag_that_replaces_only_results(tmp_path, name):
    box = obj(rotation=axis_rotation(1, 0.4), size=np.array([0.1, 0.2, 0.3]), score=0.75)
    frame = from_messages(ROS2.image(MILLIMETRES, "16UC1"), ROS2.info(MONO)).frame
    for _ in range(2):
        write_bag([replace(frame, objects=(box,), world_to_camera=MOUNT), Frame(MONO, stamp=2e9)], name)
    with AnyReader([tmp_path / name]) as reader:
        messages = [
            (c.topic, time, reader.deserialize(data, c.msgtype)) for c, time, data in reader.messages()
        ]
    first = {topic: message for topic, time, message in messages if time == START}
    (found,), (world,) = first["/primitivepose/detections"].detections, first["/tf"].transforms
    assert len(messages) == 5 and [path.name for path in tmp_path.iterdir()] == [name]
    assert (found.header.frame_id, found.header.stamp.nanosec) == (OPTICAL, START % 10**9)
    q, size = found.bbox.center.orientation, found.bbox.size
    assert np.allclose(Rotation.from_quat([q.x, q.y, q.z, q.w]).as_matrix(), box.rotation)
    assert (size.x, size.y, size.z, world.transform.translation.z) == (0.1, 0.2, 0.3, 0.1)
    assert getattr(found.results[0], "hypothesis", found.results[0]).score == 0.75
    assert [marker.action for marker in first["/primitivepose/markers"].markers] == [3, 0, 0]

    recording = ROS1.write(tmp_path / "recording.bag", rgbd(ROS1, 1))
    with pytest.raises(UserError, match="it is kept"):
        write_bag([frame], recording)


@pytest.mark.parametrize("holes", [0, 0.5, 1])
def test_rvl_depth_of_any_values_comes_back_and_a_cut_off_image_is_refused(holes):
    rng = np.random.default_rng(0)
    depth = rng.integers(1, 2**16, (20, 30), np.uint16) * (rng.random((20, 30)) >= holes)
    data, form = compressed_depth(depth, rvl=True), "16UC1; compressedDepth rvl"
    assert np.array_equal(decode(ROS2.compressed(data, form)), depth)
    with pytest.raises(UserError, match="damaged"):
        decode(ROS2.compressed(data[: 20 + (len(data) - 20) // 2], form))
