"""Depth, disparity, images and videos as users have them."""

import json
import tracemalloc
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

from primitivepose.dataset.frame import Frame, read_frame
from primitivepose.dataset.images import read_image, write_image, write_scaled
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import load_sample, save_sample
from primitivepose.stereo.importing import import_recordings
from primitivepose.stereo.recordings.options import ReadOptions
from primitivepose.stereo.recordings.reader import Reader
from primitivepose.stereo.rig import load_rig
from support.cameras import IDEAL, PLANE_NORMAL, ideal_pair, write_pair, write_raw_rig, write_video

PAIR = ideal_pair()
DEPTH = (0.8 / (IDEAL.rays(np.indices((320, 240), float).T) @ PLANE_NORMAL)).astype(np.float32)
MILLIMETRES = np.rint(DEPTH * 1000).astype(np.uint16)
DISPARITY = IDEAL.depth_to_disparity(DEPTH)
SIXTEENTHS = np.rint(DISPARITY * 16).astype(np.int16)


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(source=None, right=None, camera=IDEAL, **options):
    reader = Reader(source, right, ReadOptions(camera, **options))
    return list(reader), "\n".join(reader.failures)


def save(name, values):
    np.save(name, values) if name.endswith(".npy") else cv2.imwrite(name, values)
    return name


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("d.npy", SIXTEENTHS),
        ("d.tif", SIXTEENTHS),
        ("d.npy", SIXTEENTHS.astype(np.int32)),
        ("d.npy", SIXTEENTHS.astype(np.float32)),
        ("d.npy", -SIXTEENTHS),
    ],
)
def test_sixteenths_need_their_scale(name, values):
    assert "no stated unit" in read(disparity=save(name, values))[1]
    (observation,), _ = read(disparity=name, scale=1 / 16)
    assert np.allclose(observation.depth, DEPTH, rtol=0.002) and not observation.files


def test_the_focal_length_of_another_programs_map_is_not_guessed(tmp_path):
    rig = load_rig(write_raw_rig(tmp_path / "raw.yml"))
    rig = replace(rig, camera=replace(rig.camera, fx=270.0))  # Rectifying zooms, as with a wide lens.
    assert "which focal length" in read(depth=save("z.npy", DEPTH), camera=rig)[1]
    assert "which focal length" in read(disparity=save("d.npy", DISPARITY), camera=rig)[1]
    write_scaled("own.png", DEPTH, 0.001)
    assert read(depth="z.npy", camera=rig, rectified=True)[0] and read(depth="own.png", camera=rig)[0]


def test_a_frames_integer_npy_is_read_by_its_scale(tmp_path):
    frame = {"format": "primitivepose/1", "camera": vars(IDEAL), "files": {"disparity": "d.npy"}}
    save("d.npy", SIXTEENTHS)
    for extra, failure in ({}, "has no scale"), ({"disparity_scale": 0.0625}, ""):
        (tmp_path / "f.json").write_text(json.dumps(frame | extra))
        observations, failures = read("f.json", camera=None)
        assert failure in failures
    assert np.allclose(observations[0].depth, DEPTH, rtol=0.002)


def test_negated_disparity_is_read_and_a_mark_for_no_value_is_not_taken_for_it():
    (observation,), _ = read(disparity=save("d.npy", -DISPARITY))
    assert np.allclose(observation.depth, DEPTH) and "depth" in observation.unstored
    sparse = np.full_like(DISPARITY, -1)
    sparse[:8] = DISPARITY[:8]
    (observation,), _ = read(disparity=save("d.npy", sparse))
    assert np.allclose(observation.depth[:8], DEPTH[:8]) and np.isnan(observation.depth[8:]).all()


def test_a_networks_negated_output_is_read_with_its_batch_axes_and_a_noisy_sky():
    negated = -DISPARITY
    negated[:60] = np.random.default_rng(0).uniform(0, 0.3, (60, 320))
    (observation,), _ = read(disparity=save("d.npy", negated[None, None]))
    assert np.allclose(observation.depth[60:], DEPTH[60:])


def test_maps_that_would_give_an_empty_scene_are_refused():
    assert "normalised" in read(disparity=save("d.npy", DISPARITY / DISPARITY.max()))[1]
    assert not read(disparity="d.npy", scale=1)[1]
    assert "negate it" in read(depth=save("z.npy", -DEPTH))[1]
    assert not read(depth=save("z.npy", np.full_like(DEPTH, -1)))[1]


def test_negative_disparity_that_the_camera_allows_needs_its_sign_stated():
    camera = replace(IDEAL, doffs=60.0)
    save("d.npy", camera.depth_to_disparity(DEPTH))
    assert "negative" in read(disparity="d.npy", camera=camera)[1]
    assert np.allclose(read(disparity="d.npy", camera=camera, scale=1)[0][0].depth, DEPTH)


@pytest.mark.parametrize(("background", "unit"), [(1e10, 1), (1e10, 0.001), (65504, 1), (100, 1), (3e38, 1)])
def test_a_renderers_background_is_no_value(background, unit):
    depth = DEPTH / np.float32(unit)
    depth[:200] = background
    (observation,), _ = read(depth=save("z.npy", depth), scale=None if unit == 1 else unit)
    assert np.isnan(observation.depth[:200]).all() and np.allclose(observation.depth[200:], DEPTH[200:])


@pytest.mark.parametrize(
    "channels",
    [
        {"Z": DEPTH, "R": DEPTH * 0, "G": DEPTH * 2},
        {"R": DEPTH, "G": DEPTH, "B": DEPTH, "A": DEPTH * 0},
        {"ViewLayer.Depth.Z": DEPTH, "ViewLayer.Normal.Z": DEPTH * 0},
        {"R": DEPTH, "G": DEPTH * 0, "B": DEPTH * 0},
        {"V": DEPTH.astype(np.float16)},
    ],
)
def test_exr_depth_is_read(channels, tmp_path):
    exr = pytest.importorskip("OpenEXR")
    exr.File({}, {name: np.ascontiguousarray(values) for name, values in channels.items()}).write("z.exr")
    assert np.allclose(read(depth="z.exr")[0][0].depth, DEPTH, rtol=0.001)
    (tmp_path / "z.exr").write_bytes((tmp_path / "z.exr").read_bytes()[:-2000])
    assert "damaged" in read(depth="z.exr")[1]


@pytest.mark.parametrize("name", ["z.png", "z.tif"])
def test_a_huge_map_is_refused_before_it_is_decoded(name):
    save(name, np.zeros((4000, 4000), np.uint16))
    tracemalloc.start()
    failure = read(depth=name, scale=0.001)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "4000x4000, over 12 megapixels" in failure and peak < 10e6


@pytest.mark.parametrize("hot", [65535, 40000])
def test_a_few_saturated_pixels_do_not_darken_a_10_bit_pair(tmp_path, hot):
    views = [np.rint(view / 255 * 1023).astype(np.uint16) for view in PAIR]
    views[0][0, :4] = hot
    (observation,), _ = read(*write_pair(tmp_path, views))
    assert np.array_equal(observation.pair.right, PAIR[1]) and observation.pair.left[0, 0, 0] == 255


@pytest.mark.parametrize(
    ("maps", "images"),
    [
        (["a/depth01.png", "a/depth02.png"], ["a/left01.png", "a/left02.png"]),
        (["a/depth_1.png", "a/depth_2.png"], ["b/rgb_1.png", "b/rgb_2.png"]),
        (["a/frame-1.depth.png", "a/frame-2.depth.png"], ["a/frame-1.color.jpg", "a/frame-2.color.jpg"]),
        (["a/depth0.png", "a/depth1.png"], ["a/frame0.png", "a/frame1.png"]),
        (["a/depthImage1.png", "a/depthImage2.png"], ["a/colorImage1.png", "a/colorImage2.png"]),
        (["a/aligned_depth_to_color_1.png", "a/depth_map_2.png"], ["b/color_1.png", "b/color_2.png"]),
        (["a/1.png", "a/2.png"], ["a/1.jpg", "a/2.jpg"]),
        (["a/13.160407.png", "a/13.194330.png"], ["b/13.165304.png", "b/13.201214.png"]),
    ],
)
def test_maps_find_their_images(tmp_path, maps, images):
    write_pair(tmp_path, [MILLIMETRES] * 2 + [PAIR[0]] * 2, maps + images)
    observations, failures = read(images[0][0], depth="a", scale=0.001)
    assert [[str(one.files[kind]) for one in observations] for kind in ("depth", "left")] == [maps, images]
    assert not failures


@pytest.mark.parametrize(
    ("lefts", "rights"),
    [
        (["left/1.png", "left/2.png"], ["right/1.jpg", "right/2.jpg"]),
        (
            ["left/1700000000.100.png", "left/1700000000.133.png"],
            ["right/1700000000.102.png", "right/1700000000.131.png"],
        ),
        (["left/1700000000_100000000.png"], ["right/1700000000_101000000.png"]),
        (["left/1_L.png"], ["right/1_R.png"]),
        (["cam0/1700000000100000000.png"], ["cam1/1700000000100400000.png"]),
    ],
)
def test_views_pair_across_endings_and_by_the_nearest_stamp(tmp_path, lefts, rights):
    write_pair(tmp_path / "in", [PAIR[0]] * len(lefts) + [PAIR[1]] * len(rights), lefts + rights)
    observations, failures = read("in")
    assert [
        one.files["right"].relative_to("in").as_posix() for one in observations
    ] == rights and not failures


@pytest.mark.parametrize(
    "names",
    [
        ["left/0001.png", "right/0002.png"],
        ["left/a.png", "right/b.png"],
        ["left/image_raw/a.png", "right/image_raw/b.png"],
        ["imageLeft/a.png", "imageRight/b.png"],
        ["cam0/1.png", "cam1/2.png"],
        ["cam0/1700000000.100.png", "cam1/1700000000.190.png"],
    ],
)
def test_views_that_do_not_pair_are_never_imported_as_photos(tmp_path, names):
    write_pair(tmp_path / "in", PAIR, names)
    report = import_recordings("in", IDEAL, "out")
    assert not report.written and ["no partner" in line for line in report.failures] == [True, True]


def test_videos_of_different_lengths_give_nothing(tmp_path):
    videos = [write_video(tmp_path / f"{i}.avi", [PAIR[i]] * (5 - 2 * i)) for i in (0, 1)]
    observations, failures = read(*videos, every=10)
    assert not observations and "5 and 3 frames" in failures


@pytest.mark.parametrize("name", ["v.avi", "v.mkv"])
def test_video_frames_have_stamps_and_a_cut_video_says_so(tmp_path, caplog, name):
    path = write_video(tmp_path / name, [np.hstack(PAIR)] * 10)
    assert [one.frame.stamp for one in read(path, every=4)[0]] == [0, 0.4, 0.8] and not caplog.text
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 55 // 100])
    observations, _ = read(path)
    assert len(observations) in (4, 5) and "of its 10 frames" in caplog.text
    assert np.array_equal(observations[-1].pair.right, PAIR[1])


def test_a_frames_pose_stamp_scene_and_own_keys_are_passed_on_but_not_its_labels(tmp_path):
    pose, own = np.diag([1.0, -1, -1, 1]), {"gripper": "open"}
    frame = Frame(IDEAL, world_to_camera=pose, stamp=1.5, scene="a", extra=own | {"annotation": {}})
    for index in range(3):
        save_sample(f"in/{index}.json", Sample(frame, depth=DEPTH, instances=MILLIMETRES))
    path = tmp_path / "in/2.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"objects": 7, "support": "table"}))
    (_, last), _ = read("in", camera=None, every=2)
    assert (last.name, last.frame.stamp, last.frame.scene, last.frame.extra) == ("2.json", 1.5, "a", own)
    assert np.array_equal(last.frame.world_to_camera, pose) and list(last.files) == ["depth"]


@pytest.mark.parametrize("jpeg", [False, True])
def test_an_imported_photo_has_no_position(tmp_path, jpeg):
    exif = Image.Exif()
    exif.get_ifd(0x8825)[2] = (48.0, 12.0, 30.0)
    Image.fromarray(PAIR[0]).save("photo.jpg", exif=exif)
    assert Image.open("photo.jpg").getexif().get_ifd(0x8825)
    (path,) = import_recordings("photo.jpg", IDEAL, "out", jpeg=jpeg).written
    assert not Image.open(path.parent / read_frame(path).files["left"]).getexif()


def test_depth_files_are_imported_with_their_images(tmp_path):
    write_image("z.png", MILLIMETRES)
    write_image("c.png", PAIR[0])
    sample = load_sample(import_recordings("c.png", IDEAL, "out", depth="z.png", scale=0.001).written[0])
    assert np.array_equal(sample.depth, MILLIMETRES * np.float32(0.001))
    assert np.array_equal(sample.left, read_image("c.png"))


def test_frames_imported_into_a_subfolder_are_not_imported_again(tmp_path):
    write_pair(tmp_path / "in", PAIR)
    assert len(import_recordings("in", IDEAL, "in/frames").written) == 1
    assert len(import_recordings("in", IDEAL, "out").written) == 1
