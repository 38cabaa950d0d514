"""The shipped detector, from Python and from the command line."""

import numpy as np
import pytest

from primitivepose.dataset.frame import Frame, read_frame
from primitivepose.dataset.images import read_image, write_image
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import save_sample
from primitivepose.detector.detector import Detector
from primitivepose.generator.raycast.render import render_views
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.iou import iou_matrix
from support.cameras import IDEAL, ideal_pair, write_camera, write_pair, write_video
from support.detect import bare, primitivepose, table_scene


@pytest.fixture(scope="module")
def detector():
    return Detector(device="cpu")


def inputs(scene):
    views, camera = render_views(scene, antialias=True), scene.camera
    return {
        "pair": {"left": views.left, "right": views.right, "camera": camera},
        "depth": {"depth": views.depth, "camera": camera},
        "disparity": {"disparity": camera.depth_to_disparity(views.depth), "camera": camera},
    }


def check_seven_boxes(frame):
    truth = table_scene()[1].objects
    ious = iou_matrix(truth, frame.objects, [obj.symmetry for obj in truth]).max(axis=1)
    assert ious.mean() > 0.65 and ious.min() > 0.35 and len(frame.objects) <= 9
    scores = [obj.score for obj in frame.objects]
    assert scores == sorted(scores, reverse=True)
    assert [obj.id for obj in frame.objects] == list(range(1, len(scores) + 1))


@pytest.mark.parametrize("kind", ["pair", "depth", "disparity"])
def test_seven_objects_get_their_boxes_and_the_bare_table_gets_none(detector, kind):
    scene = table_scene()[0]
    check_seven_boxes(detector(**inputs(scene)[kind]))
    assert detector(**inputs(bare(scene))[kind]).objects == ()


@pytest.mark.parametrize("value", [np.float32(0), np.float32("nan"), np.inf, np.uint16(0), np.uint16(65535)])
def test_depth_with_no_valid_pixel_gives_no_boxes(detector, value):
    depth = np.full((ZED2.height, ZED2.width), value)
    assert detector(depth=depth, camera=ZED2).objects == ()
    assert detector(disparity=depth, camera=ZED2).objects == ()


def test_a_blank_pair_and_a_few_stray_pixels_give_no_boxes(detector):
    camera = ZED2.resized(224, 128)
    grey, depth = np.full((128, 224, 3), 120, np.uint8), np.zeros((128, 224), np.float32)
    depth[::40, ::50] = 0.7
    assert detector(grey, grey, camera).objects == ()
    assert detector(depth=depth, camera=camera).objects == ()


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (33, 301)])
def test_a_wall_gives_no_boxes_at_any_image_size(detector, size):
    assert detector(depth=np.ones(size[::-1]), camera=ZED2.cropped(440, 100, *size)).objects == ()


def test_the_command_writes_the_boxes_of_a_pair(tmp_path):
    pair = inputs(table_scene()[0])["pair"]
    write_pair(tmp_path, [pair["left"], pair["right"]])
    write_camera(tmp_path / "camera.json", pair["camera"])
    done = primitivepose("detect left.png right.png --camera camera.json --out boxes.json", tmp_path)
    frame = read_frame(tmp_path / "boxes.json")
    assert (done.stdout, done.stderr) == (f"{len(frame.objects)} boxes in boxes.json\n", "")
    assert (tmp_path / "boxes.overlay.jpg").is_file()
    check_seven_boxes(frame)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("left.png right.png --out b.json", "give it with --camera"),
        ("right.png left.png --camera camera.json --out b.json", "swapped"),
        ("left.png right.png --camera camera.json --out camera.json", "did not write"),
        ("z.png --camera camera.json --out b.json", "with --depth"),
        ("left.png z.png --camera one.json --out b.json", "put --depth before"),
        ("--depth z.png --camera camera.json --out b.json", "--depth-scale"),
        ("v.avi --camera camera.json --out b.json", "give --out a folder"),
        ("bop --out out", "convert --to frames"),
        ("--depth z.png --camera camera.json --matcher sgbm --out b.json", "is not matched"),
        ("absent --out out", "no file or folder absent"),
    ],
)
def test_a_mistake_gives_one_line_and_writes_nothing(tmp_path, line, message):
    views = ideal_pair()
    write_pair(tmp_path, views)
    write_video(tmp_path / "v.avi", [np.hstack(views)])
    write_image(tmp_path / "z.png", np.full((240, 320), 800, np.uint16))
    write_camera(tmp_path / "camera.json")
    (tmp_path / "one.json").write_text(
        '{"width": 320, "height": 240, "fx": 300, "fy": 300, "cx": 160, "cy": 120}'
    )
    (tmp_path / "bop/test/000001").mkdir(parents=True)
    for name in ("scene_camera.json", "scene_gt.json"):
        (tmp_path / "bop/test/000001" / name).write_text("{}")
    before = sorted(tmp_path.rglob("*"))
    done = primitivepose(f"detect {line}", tmp_path)
    assert done.returncode == 1 and message in done.stderr and done.stderr.count("\n") == 1, done.stderr
    assert sorted(tmp_path.rglob("*")) == before


def test_the_matchers_options_take_effect_on_frames_or_are_refused(tmp_path):
    wrong = np.full((240, 320), 5, np.float32)
    save_sample(tmp_path / "set/0.json", Sample(Frame(IDEAL), *ideal_pair(), wrong))
    assert "no matcher 'bogus'" in primitivepose("detect set --matcher bogus --out out", tmp_path).stderr
    assert primitivepose("detect set --matcher sgbm --out out", tmp_path).returncode == 0
    assert list(read_frame(tmp_path / "out/0.json").files) == ["left", "right", "depth", "instances"]
    with pytest.raises(UserError, match="absent"):
        Detector(matcher_weights=tmp_path / "absent.safetensors")


def test_the_bottles_and_jars_of_a_real_zed_pair_get_one_box_each(detector, shared):
    folder = shared / "real" / "zed2i"
    frame = detector(
        read_image(folder / "left.png"), read_image(folder / "right.png"), folder / "camera.json"
    )
    centres = frame.camera.project(np.array([obj.translation for obj in frame.objects]))
    # The middle of each in the image (model-labelled), and the range of its height in metres.
    bottle, jar = (0.14, 0.28), (0.06, 0.13)
    for pixel, (low, high) in {
        (1025, 710): bottle,
        (1440, 740): bottle,
        (1035, 965): jar,
        (1340, 990): jar,
    }.items():
        (index,) = np.flatnonzero(np.linalg.norm(centres - pixel, axis=1) < 70)
        assert low < frame.objects[index].size.max() < high
    assert not ((centres[:, 0] > 1600) & (centres[:, 1] > 520)).any()  # The bare part of the table.
