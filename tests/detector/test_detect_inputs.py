"""What reaches the network from each kind of input, and what is written for it."""

import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml

from primitivepose.dataset.folder import find_frames
from primitivepose.dataset.frame import Frame, read_frame
from primitivepose.dataset.images import read_image, write_image, write_scaled
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import load_sample, save_sample
from primitivepose.detector.running import detect_files
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.rig import load_rig
from support.cameras import (
    D1,
    IDEAL,
    K1,
    PLANE_NORMAL,
    ideal_pair,
    plane_distance,
    raw_pair,
    write_camera,
    write_opencv,
    write_pair,
    write_raw_rig,
    write_video,
)
from support.detect import Probe

RAW, PAIR = raw_pair(), ideal_pair()
PIXELS = np.indices((IDEAL.width, IDEAL.height), float).T
DEPTH = (0.8 / (IDEAL.rays(PIXELS) @ PLANE_NORMAL)).astype(np.float32)
MILLIMETRES = np.rint(DEPTH * 1000).astype(np.uint16)


@pytest.fixture(scope="module")
def shared_probe():
    return Probe()


@pytest.fixture
def probe(shared_probe):
    shared_probe.depths.clear()
    return shared_probe


@pytest.fixture
def detect(probe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_camera(tmp_path / "ideal.json")
    write_raw_rig(tmp_path / "raw.yml")
    return lambda *paths, out="out", **options: detect_files(*paths, out=out, detector=probe, **options)


def names(folder):
    return [path.relative_to(folder).with_suffix("").as_posix() for path in find_frames(folder)]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def difference(a, b):
    """In brightness, which JPEG keeps."""
    return np.abs((a.astype(float) - b) @ (0.299, 0.587, 0.114))


@pytest.mark.parametrize(
    "given",
    [
        {"left": PAIR[0], "right": PAIR[1]},
        {"left": np.hstack(PAIR)},
        {"left": PAIR[0][..., 0], "right": PAIR[1][..., 0]},
        {"left": np.dstack([np.hstack(PAIR), np.full((240, 640), 255, np.uint8)])},
        {"left": PAIR[0].astype(np.uint16) * 16, "right": PAIR[1].astype(np.uint16) * 16},
        {"left": PAIR[0] / 255, "right": PAIR[1] / 255},
        {"depth": DEPTH.astype(float)[..., None]},
        {"depth": DEPTH.astype(np.float16)},
        {"depth": DEPTH, "camera": IDEAL.matrix},
        {"depth": DEPTH, "camera": IDEAL.matrix.tolist()},
        {"depth": DEPTH, "camera": tuple(IDEAL.matrix.ravel())},  # As in a ROS message.
        {"depth": MILLIMETRES, "scale": 0.001},
        {"depth": DEPTH * 100, "scale": 0.01},
        {"disparity": IDEAL.depth_to_disparity(DEPTH)},
        {"disparity": np.rint(IDEAL.depth_to_disparity(DEPTH) * 16).astype(np.int16), "scale": 1 / 16},
    ],
)
def test_every_form_of_array_reaches_the_network_in_metres(probe, given):
    frame = probe(**{"camera": IDEAL} | given)
    assert plane_distance(probe.depths[0], frame.camera) == pytest.approx(0.8, abs=0.01)


def test_raw_arrays_are_rectified_by_a_calibration_file(probe, tmp_path):
    frame = probe(*RAW, write_raw_rig(tmp_path / "raw.yml"))
    assert frame.camera == load_rig(tmp_path / "raw.yml").camera
    assert plane_distance(probe.depths[0], frame.camera) == pytest.approx(0.8, abs=0.01)


def test_each_mark_for_no_value_becomes_nan_and_the_array_is_not_changed(probe):
    floats, integers = DEPTH.copy(), MILLIMETRES.copy()
    floats[0, :5], integers[0, :5] = (0, -1, np.inf, -np.inf, np.nan), (0, 0, 0, 65535, 65535)
    probe(depth=floats, camera=IDEAL)
    probe(depth=integers, camera=IDEAL, scale=0.001)
    assert all(np.isnan(depth[0, :5]).all() and np.isnan(depth).sum() == 5 for depth in probe.depths)
    assert floats[0, 0] == 0


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"depth": MILLIMETRES}, "no stated unit"),
        ({"depth": DEPTH * 1000}, "unit is likely another"),
        ({"depth": DEPTH * 100}, "unit is likely another"),
        ({"depth": DEPTH, "scale": 0.001}, "unit is likely another"),
        ({"depth": MILLIMETRES, "scale": 1.0}, "unit is likely another"),
        ({"depth": MILLIMETRES, "scale": 1000}, "metres in one unit"),
        ({"depth": DEPTH[::2, ::2]}, "calibration of this size"),
        ({"depth": DEPTH[::2, ::2], "camera": IDEAL.matrix}, "calibration of this size"),
        ({"depth": DEPTH, "camera": IDEAL.matrix.T}, "must read fx"),
        ({"depth": PAIR[0]}, r"numbers \(height, width\)"),
        ({"disparity": MILLIMETRES}, "no stated unit"),
        ({"disparity": IDEAL.depth_to_disparity(DEPTH) * 256}, "not in pixels"),
        ({"disparity": DEPTH, "camera": IDEAL.matrix}, "no baseline"),
        ({"left": PAIR[1], "right": PAIR[0]}, "swapped"),
        ({"left": RAW[0], "right": RAW[1]}, "not rectified"),
        ({"left": PAIR[0]}, "not two views"),
        ({"left": PAIR[0], "right": PAIR[1], "depth": DEPTH}, "exactly one"),
        ({"depth": "depth.png"}, "detect_files"),
        ({"left": Sample(Frame(IDEAL), depth=DEPTH)}, "the sample's views or depth"),
        ({"depth": DEPTH, "camera": (300, 160, 300, 120)}, "as fx, fy, cx, cy"),
        ({"depth": DEPTH, "camera": Frame(IDEAL)}, "is a Frame; give a Camera"),
        ({"depth": DEPTH, "camera": {"fx": 300}}, "`fy` is missing"),
        ({"depth": DEPTH, "camera": None}, "camera is missing"),
    ],
)
def test_arrays_that_would_give_wrong_boxes_are_refused(probe, given, words):
    with pytest.raises(UserError, match=words):
        probe(**{"camera": IDEAL} | given)


def test_a_rectified_pair_keeps_its_own_files(detect, tmp_path):
    views = write_pair(tmp_path, PAIR)
    report = detect(*views, camera="ideal.json", out="deep/boxes.json")
    frame = read_frame(report.written[0])
    own = {"left": "../left.png", "right": "../right.png"}
    assert frame.files == own | {"depth": "boxes.metric-depth.png"} and frame.camera == IDEAL
    assert sorted(path.name for path in (tmp_path / "deep").iterdir()) == [
        "boxes.json",
        "boxes.metric-depth.png",
        "boxes.overlay.jpg",
    ]
    changed = difference(read_image("deep/boxes.overlay.jpg"), PAIR[0]) > 40
    assert changed[90:150, 130:190].sum() > 100 and not changed[:, :100].any()


def test_a_folder_of_raw_recordings_gives_frames_whose_images_are_rectified(detect, probe, tmp_path):
    rig = load_rig("raw.yml")
    write_pair(tmp_path, [*RAW, np.hstack(RAW)], ["in/a_left.png", "in/a_right.png", "in/b ü.1.png"])
    write_video(tmp_path / "in/v.avi", [np.hstack(RAW)] * 3)
    for out in ("in/first", "in/second", "in/second"):
        report = detect("in", camera="raw.yml", out=out, every=2)
        assert names(tmp_path / out) == ["a", "b ü.1", "v/000000", "v/000002"]
        assert (report.boxes, report.failures, report.skipped) == (4, [], [])
    for sample in map(load_sample, report.written):
        assert sample.frame.camera == rig.camera
        assert difference(np.array([sample.left, sample.right]), rig.rectify(*RAW)).mean() < 3
    assert all(plane_distance(depth, rig.camera) == pytest.approx(0.8, abs=0.01) for depth in probe.depths)


def test_a_folder_laid_out_like_stios_is_paired_and_its_masks_are_left_out(detect, tmp_path):
    images = {"left_rgb": PAIR[0], "right_rgb": PAIR[1], "gt": PAIR[0][..., 0] // 64}
    for surface in ("lab_floor", "white_table"):
        write_pair(tmp_path, images.values(), [f"zed/{surface}/{kind}/00.png" for kind in images])
    colour = {"width": 320, "height": 240, "fx": 300, "fy": 300, "cx": 159.5, "cy": 119.5}
    sections = {"color": colour | {"baseline": 0.08}, "depth": colour | {"unit": "mm"}}
    (tmp_path / "zed.yaml").write_text(yaml.safe_dump(sections))
    report = detect("zed", camera="zed.yaml")
    assert read_frame(report.written[0]).camera == IDEAL
    assert names(tmp_path / "out") == ["lab_floor/rgb/00", "white_table/rgb/00"]
    assert len(report.skipped) == 2 and not report.failures
    assert np.array_equal(load_sample(report.written[1]).right, PAIR[1])


def save_frames(folder):
    """Each kind of image puts the plane at another distance."""
    pair, disparity = ideal_pair(distance=0.7), IDEAL.depth_to_disparity(DEPTH * 0.75)
    sample = Sample(Frame(IDEAL), *pair, disparity, DEPTH, np.ones(DEPTH.shape, np.uint16))
    save_sample(folder / "1/all.json", sample)
    save_sample(folder / "2/pair.json", sample, ["left", "right", "depth"])
    save_sample(folder / "3/depth.json", sample, ["depth"])


def test_a_frame_is_read_by_its_disparity_else_its_pair_else_its_depth(detect, probe, tmp_path):
    save_frames(tmp_path / "in")
    report = detect("in")
    assert names(tmp_path / "out") == names(tmp_path / "in")
    assert [plane_distance(depth, IDEAL) for depth in probe.depths] == pytest.approx(
        [0.6, 0.7, 0.8], abs=0.01
    )
    for given, written, matched in zip(find_frames("in"), report.written, (False, True, False), strict=True):
        a, b = load_sample(given), load_sample(written)
        assert b.instances is None and written.with_suffix(".overlay.jpg").is_file()
        assert all(np.array_equal(getattr(a, k), getattr(b, k)) for k in ("left", "disparity"))
        np.testing.assert_allclose(b.depth, probe.depths[1] if matched else a.depth, atol=0.001)


def test_the_labels_of_a_frame_are_neither_read_nor_passed_on(detect, tmp_path):
    save_frames(tmp_path / "in")
    path = tmp_path / "in/1/all.json"
    before = detect(path, out="boxes.json").written[0].read_text()
    labels = {"objects": "nonsense", "support": 7, "annotation": {"done": True}}
    path.write_text(json.dumps(json.loads(path.read_text()) | labels))
    (tmp_path / "in/1/all_instances.png").unlink()
    assert detect(path, out="boxes.json").written[0].read_text() == before


def test_a_faulty_frame_is_named_and_the_rest_go_on(detect, tmp_path):
    save_frames(tmp_path / "in")
    save_sample("in/0.json", Sample(Frame(IDEAL), PAIR[0]))
    save_sample("in/4.json", Sample(Frame(IDEAL), depth=DEPTH * 1000))
    (tmp_path / "in/1/all_left.jpg").unlink()
    (tmp_path / "in/2/pair_right.jpg").write_bytes(b"\xff\xd8")
    report = detect("in")
    assert names(tmp_path / "out") == ["1/all", "3/depth"]
    faults = ["0.json: its `files` hold no", "pair_right.jpg", "`depth_scale` must be"]
    assert all(fault in line for fault, line in zip(faults, report.failures, strict=True))


@pytest.mark.parametrize(
    "out", ["in", "link", "truth", "truth/3/depth.json", "ideal.json", "edited", "approved", "a.png"]
)
def test_nothing_but_an_earlier_detection_is_written_over(detect, tmp_path, out):
    save_frames(tmp_path / "in")
    (tmp_path / "link").symlink_to("in")
    save_sample("truth/3/depth.json", Sample(Frame(IDEAL), depth=DEPTH))
    edited, approved = (detect("in", out=name).written[-1] for name in ("edited", "approved"))
    edited.write_text(edited.read_text().replace("[0.1, 0.1, 0.1]", "[0.1, 0.1, 0.12]"))
    approved.write_text(json.dumps(json.loads(approved.read_text()) | {"annotation": {"done": True}}))
    before = contents(tmp_path)
    with pytest.raises(UserError, match=r"`out=`|somewhere else"):
        detect("in/3/depth.json" if out.endswith(".json") else "in", out=out)
    assert contents(tmp_path) == before


def test_two_pairs_of_one_name_never_share_a_result_unless_the_user_names_it(detect, tmp_path):
    first, second = (write_pair(tmp_path, PAIR, [f"{n}/left.png", f"{n}/right.png"]) for n in "ab")
    before = detect(*first, camera="ideal.json").written[0].read_text()
    with pytest.raises(UserError, match="is the result for"):
        detect(*second, camera="ideal.json")
    assert (tmp_path / "out/left.json").read_text() == before
    (named,) = detect(*second, camera="ideal.json", out="out/left.json").written
    assert read_frame(named).files["left"] == "../b/left.png"


def test_a_key_that_the_user_added_to_a_detection_is_kept(detect, tmp_path):
    save_frames(tmp_path / "in")
    path = detect("in").written[0]
    path.write_text(json.dumps(json.loads(path.read_text()) | {"grasped": True}))
    with pytest.raises(UserError, match="edited"):
        detect("in")
    assert read_frame(path).extra["grasped"]


def test_a_second_run_on_one_folder_is_refused_while_the_first_lasts(detect, tmp_path):
    def intrude(done, total):
        with pytest.raises(UserError, match="another run"):
            detect("in")

    save_frames(tmp_path / "in")
    assert len(detect("in", on_progress=intrude).written) == len(find_frames("out")) == 3


def test_detections_inside_a_set_are_not_detected_in(detect, tmp_path):
    save_frames(tmp_path / "in")
    detect("in", out="in/predicted")
    detect("in")
    assert names(tmp_path / "out") == ["1/all", "2/pair", "3/depth"]


def test_rematching_takes_the_pair_and_refuses_a_frame_with_none(detect, probe, tmp_path):
    save_frames(tmp_path / "in")
    report = detect("in", rematch=True)
    assert [plane_distance(depth, IDEAL) for depth in probe.depths] == pytest.approx([0.7, 0.7], abs=0.01)
    assert "depth.json: it has no stereo pair" in report.failures[0]


def test_a_detection_is_kept_while_it_is_the_input(detect, tmp_path):
    save_frames(tmp_path / "in")
    written = detect("in").written[0]
    with pytest.raises(UserError, match="also an input"):
        detect(written, out=written.parent)
    assert detect(written, out="again.json").boxes == 1


def test_a_run_without_overlays_leaves_no_old_one(detect, tmp_path):
    save_frames(tmp_path / "in")
    detect("in")
    detect("in", overlay=False)
    assert {path.suffix for path in contents(tmp_path / "out")} == {".json", ".png"}


@pytest.mark.parametrize(
    ("name", "write", "scale"),
    [
        ("z.png", lambda path: write_image(path, MILLIMETRES), 0.001),
        ("z.png", lambda path: write_image(path, MILLIMETRES * 5), 0.0002),
        ("z.png", lambda path: write_scaled(path, DEPTH, 0.00025), None),
        ("z.png", lambda path: write_scaled(path, DEPTH, 0.00025), 0.001),
        ("z.pfm", lambda path: write_scaled(path, DEPTH, 1), None),
        ("z.npy", lambda path: np.save(path, DEPTH * 1000), 0.001),
        ("z.npy", lambda path: np.save(path, MILLIMETRES[..., None]), 0.001),
        ("z.tif", lambda path: cv2.imwrite(path, DEPTH), None),
        ("z.tif", lambda path: cv2.imwrite(path, MILLIMETRES), 0.001),
    ],
)
def test_a_depth_file_is_read_in_metres_and_so_is_the_frame_made_of_it(detect, probe, name, write, scale):
    write(name)
    write_image("colour.png", PAIR[0])
    sample = load_sample(detect("colour.png", depth=name, scale=scale, camera="ideal.json").written[0])
    assert np.allclose([probe.depths[0], sample.depth], DEPTH, atol=0.001)
    assert np.array_equal(sample.left, PAIR[0])


def test_a_disparity_file_is_read_with_its_scale(detect, probe):
    write_image("d.png", np.rint(IDEAL.depth_to_disparity(DEPTH) * 256).astype(np.uint16))
    sample = load_sample(detect(disparity="d.png", scale=1 / 256, camera="ideal.json").written[0])
    assert np.allclose([probe.depths[0], IDEAL.disparity_to_depth(sample.disparity)], DEPTH, atol=0.001)


def test_a_folder_of_depth_images_goes_with_images_of_the_same_names(detect, tmp_path):
    files = {"z/1.png": MILLIMETRES, "z/2.png": MILLIMETRES * 0, "z/3.png": PAIR[0]}
    files |= {f"rgb/{number}.jpg": PAIR[0] for number in (1, 2, 3)}
    write_pair(tmp_path, files.values(), files)
    report = detect("rgb", depth="z", scale=0.001, camera="ideal.json")
    assert [len(read_frame(path).objects) for path in report.written] == [1, 0]
    assert read_frame(report.written[1]).files == {"depth": "../z/2.png", "left": "../rgb/2.jpg"}
    assert "3.png is an 8-bit or colour image" in report.failures[0]


@pytest.mark.parametrize("stereo", [False, True])
def test_depth_from_a_distorted_lens_is_straightened(detect, probe, tmp_path, stereo):
    flat = cv2.undistortPoints(PIXELS.reshape(-1, 1, 2), K1, D1)[:, 0]
    np.save("z.npy", (0.8 / (np.c_[flat, np.ones(len(flat))] @ PLANE_NORMAL)).reshape(DEPTH.shape))
    mono = write_opencv(tmp_path / "mono.yml", camera_matrix=K1, dist_coeffs=D1)
    options = {"camera": "raw.yml", "rectified": False} if stereo else {"camera": mono}
    sample = load_sample(detect(depth="z.npy", **options).written[0])
    normal = load_rig(options["camera"], (320, 240)).rotations[0] @ PLANE_NORMAL
    heights = sample.frame.camera.rays(PIXELS) @ normal * np.array([probe.depths[0], sample.depth]) - 0.8
    assert np.abs(heights).max() < 0.004 and np.abs(heights).mean() < 0.001


def test_a_frame_file_may_be_the_calibration_of_the_photos_beside_it(detect, tmp_path):
    write_pair(tmp_path, PAIR, ["in/left.png", "in/right.png"])
    save_sample("in/camera.json", Sample(Frame(replace(IDEAL, baseline=0.16))))
    assert read_frame(detect("in", camera="in/camera.json").written[0]).camera.baseline == 0.16
