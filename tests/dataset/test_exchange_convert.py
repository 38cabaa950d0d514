import io
import resource
import signal
import tarfile
import zlib
from dataclasses import replace
from urllib.parse import unquote

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from primitivepose.dataset.exchange.convert import FORMATS, convert
from primitivepose.dataset.exchange.jobs.staging import staged
from primitivepose.dataset.exchange.masks.files import mask_png, mask_rle
from primitivepose.dataset.exchange.models.ply import read_triangles
from primitivepose.dataset.exchange.opening import open_frames
from primitivepose.dataset.frame import Frame, write_frame
from primitivepose.dataset.images import read_image
from primitivepose.dataset.storage import load_sample, save_sample
from primitivepose.evaluation import evaluate
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.poses import PoseSpace
from primitivepose.geometry.raycast import Window
from support.exchange import CAMERA, assert_same_solids, load, sample, write_set
from support.run import COMMAND, primitivepose, started, wait_until

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools", "ignore::ResourceWarning")


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("frames"))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@given(
    st.lists(st.integers(0, 300), min_size=6, max_size=6), st.sampled_from([0, 0.02, 0.5, 1]), st.booleans()
)
def test_a_mask_is_encoded_as_if_it_covered_the_image(numbers, fraction, to_the_edge):
    (x0, x1, width), (y0, y1, height) = sorted(numbers[:3]), sorted(numbers[3:])
    width, height = width + 1, height + 1
    window = Window(0, 0, width, height) if to_the_edge else Window(x0, y0, x1, y1)
    mask, image = (
        np.random.default_rng(0).random(window.shape) < fraction,
        np.zeros((height, width), np.uint8),
    )
    image[window.y0 : window.y1, window.x0 : window.x1] = mask
    data = mask_png(mask, window, width, height)
    assert np.array_equal(Image.open(io.BytesIO(data)), image * 255)
    assert len(zlib.decompress(data[41:-16])) == (width + 1) * height
    expected = coco_masks.encode(np.asfortranarray(image))
    assert mask_rle(mask, window, width, height) == expected | {"counts": expected["counts"].decode()}


def test_pycocotools_reads_the_instance_maps_back(frames, tmp_path):
    convert(frames, tmp_path, "coco")
    coco = COCO(tmp_path / "annotations.json")
    for seed, image in enumerate(coco.loadImgs(coco.getImgIds())):
        one, painted = load_sample(frames / f"000/{seed:06d}.json"), np.zeros((96, 160), int)
        assert np.array_equal(read_image(tmp_path / "images" / image["file_name"]), one.left)
        for entry in coco.imgToAnns[image["id"]]:
            painted += coco.annToMask(entry) * entry["object_id"]
            assert entry["bbox"] == coco_masks.toBbox(entry["segmentation"]).tolist()
            assert entry["area"] == coco_masks.area(entry["segmentation"])
            assert coco.cats[entry["category_id"]]["name"] == one.frame.objects[entry["object_id"] - 1].shape
        assert np.array_equal(painted, one.instances)
    assert seed == 2

    convert(write_set(tmp_path / "found", score=0.5), tmp_path / "results", "coco")
    scoring = COCOeval(coco, coco.loadRes(load(tmp_path / "results/annotations.json")["annotations"]), "segm")
    for step in (scoring.evaluate, scoring.accumulate, scoring.summarize):
        step()
    assert scoring.stats[0] > 0.99


def test_webdataset_reads_the_shards_and_they_unpack_to_frames(tmp_path):
    import webdataset

    names = ["__a__/x", "b/photo.1", "b/photo.2", "桌子 1"]
    for seed, name in enumerate(names):
        save_sample(tmp_path / "in" / f"{name}.json", sample(seed))
    convert(tmp_path / "in", tmp_path / "out", "webdataset", frames_per_shard=3)
    listed = load(tmp_path / "out/shards.json")["shardlist"]
    assert [shard["nsamples"] for shard in listed] == [3, 1]
    shards = [str(tmp_path / "out" / shard["url"]) for shard in listed]
    samples = list(webdataset.WebDataset(shards, shardshuffle=False).decode("pil"))
    assert [unquote(one["__key__"]) for one in samples] == names
    assert samples[1]["left.jpg"].size == (160, 96)
    assert len(samples[1]["json"]["objects"]) == 10
    with tarfile.open(shards[0]) as shard:
        shard.extractall(tmp_path / "back", filter="data")
    old, new = load_sample(tmp_path / "in/b/photo.1.json"), load_sample(tmp_path / "back/b/photo%2E1.json")
    for kind in ("left", "right", "disparity", "depth", "instances"):
        np.testing.assert_array_equal(getattr(new, kind), getattr(old, kind))


def test_sileane_has_a_data_set_for_each_model_about_its_centroid(frames, tmp_path):
    convert(frames, tmp_path, "sileane")
    folders = sorted(tmp_path.glob("000/*"))
    assert [len(load(folder / "gt/000+000002.json")) for folder in folders] == [2] * 5
    utils = [load(folder / "poseutils.json") for folder in folders]
    assert len(utils[0]["G"]) == 4
    assert [(one["lambda"] > 0, one["rotoreflection_symmetry"]) for one in utils[1:4]] == [
        (True, True),
        (False, False),
        (True, False),
    ]
    rod = PoseSpace.of_mesh(read_triangles(folders[1] / "mesh.ply"), axes=(0, 0, 1))
    assert [utils[1]["lambda"], utils[1]["distance_threshold"]] == pytest.approx(
        [rod.arm, rod.threshold], rel=0.01
    )
    cup = read_triangles(folders[3] / "mesh.ply")
    assert cup[..., 2].max() > 0.065
    one = sample(2)
    assert np.array_equal(Image.open(folders[4] / "segmentation/000+000002.PNG"), one.instances)
    back = open_frames(tmp_path)
    assert_same_solids(CAMERA, back["000/000002"].objects, one.frame.objects)
    assert np.nanmedian(np.abs(back.own_depth("000/000002") - one.depth)) < 0.003


def test_detections_become_sileane_results(frames, tmp_path):
    convert(write_set(tmp_path / "found", score=0.5), tmp_path / "results", "sileane")
    convert(frames, tmp_path / "truth", "sileane")
    found, truth = (
        load(tmp_path / "results/000+000001.json"),
        load(tmp_path / "truth/000/000003/gt/000+000001.json"),
    )
    assert [found[3]["R"], found[3]["t"], found[3]["score"]] == [truth[0]["R"], truth[0]["t"], 0.5]
    for source in (frames, tmp_path / "truth"):
        assert evaluate(source, tmp_path / "results").mean_iou == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("to", FORMATS)
def test_an_annotated_photo_is_turned_upright_and_an_empty_frame_does_no_harm(tmp_path, to):
    stored, exif = np.zeros((160, 96, 3), np.uint8), Image.Exif()
    stored[:80], exif[0x0112] = 255, 6
    Image.fromarray(stored).save(tmp_path / "IMG 1.JPG", exif=exif)
    camera = replace(CAMERA, baseline=None, doffs=0.0)
    behind = sample(0).frame.objects[0].moved(np.eye(3), np.array([0, 0, -5.0]))
    objects = (replace(behind, id=99, occlusion=None), *sample(0).frame.objects)
    write_frame(tmp_path / "in/a.json", Frame(camera, objects, files={"left": "../IMG 1.JPG"}))
    write_frame(tmp_path / "in/b.json", Frame(camera))
    assert convert(tmp_path / "in", tmp_path / "out", to).frames == 2
    if to == "frames":
        assert load_sample(tmp_path / "out/a.json").left.shape == (96, 160, 3)
        return
    if to == "webdataset":
        with tarfile.open(tmp_path / "out/shard-000000.tar") as shard:
            shard.extractall(tmp_path / "out", filter="data")
    view = np.array(
        Image.open(
            next(p for p in tmp_path.glob("out/**/*.*") if p.suffix == ".jpg" or p.parent.name == "rgb")
        )
    )
    assert view.shape == (96, 160, 3)
    assert view[:, :70].max() < 10 < 245 < view[:, 90:].min()


@pytest.mark.parametrize("to", FORMATS[:4])
def test_a_damaged_image_stops_it_and_leaves_nothing(tmp_path, to):
    image = write_set(tmp_path / "in") / "000/000002_left.jpg"
    image.write_bytes(image.read_bytes()[:2000])
    with pytest.raises(UserError, match=r"000002_left\.jpg is cut short"):
        convert(tmp_path / "in", tmp_path / "out", to)
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


def test_a_disk_that_fills_is_named_and_leaves_nothing(frames, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    done = primitivepose("convert", frames, "--to", "webdataset", "--out", tmp_path / "out", preexec_fn=limit)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert f"{tmp_path / 'out'}: file too large".lower() in done.stderr.lower()
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(frames, tmp_path):
    before = contents(frames)
    for out in (frames, frames / "000", frames / "000/000000.json"):
        with pytest.raises(UserError, match="not an empty folder"):
            convert(frames, out, "coco")
    assert contents(frames) == before
    with staged(tmp_path / "out"), pytest.raises(UserError, match="another `convert` is writing"):
        convert(frames, tmp_path / "out", "coco")


def test_a_name_cannot_lead_out_of_the_folder(frames, tmp_path):
    convert(frames, tmp_path / "bop", "bop")
    cameras = tmp_path / "bop/train/000000/scene_camera.json"
    cameras.write_text(cameras.read_text().replace("000/000001", "../../../escaped"))
    with pytest.raises(UserError, match="leads out of the folder"):
        convert(tmp_path / "bop", tmp_path / "out", "frames")


def test_a_killed_run_shows_no_output_and_the_next_writes_what_one_process_does(frames, tmp_path):
    for count in range(300):
        (tmp_path / "many").mkdir(exist_ok=True)
        (tmp_path / "many" / str(count)).symlink_to(frames)
    options = ["--to", "bop", "--out", tmp_path / "out", "--workers"]
    with started([*COMMAND, "convert", tmp_path / "many", *options, 2]) as run:
        wait_until(lambda: any(tmp_path.glob(".out*/*/*/train/*/rgb")) or run.poll() is not None)
        workers = psutil.Process(run.pid).children()
        run.send_signal(signal.SIGKILL)
    wait_until(lambda: all(map(has_ended, workers)))
    assert sorted(path.name for path in tmp_path.iterdir()) == [".out.converting", "many"]
    done = primitivepose("convert", frames, *options, 2)
    assert (done.returncode, done.stdout) == (0, f"{tmp_path / 'out'}: 3 frames as bop\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["many", "out"]
    convert(frames, tmp_path / "alone", "bop")
    assert contents(tmp_path / "out") == contents(tmp_path / "alone")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"to": "yolo"}, "use bop, coco"),
        ({"to": "bop", "split": "../x"}, "use train, val or test"),
        ({"to": "bop", "models_per_part": 10**6}, "999,999"),
        ({"to": "coco", "workers": 0}, "1 or more"),
    ],
)
def test_a_wrong_option_is_named(frames, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        convert(frames, tmp_path, **options)


def test_a_detection_s_masks_are_exported_also_beyond_its_boxes_and_so_are_masks_without_boxes(tmp_path):
    one = sample(0)
    small = tuple(replace(each, size=each.size * 0.8, parts=(), score=0.5) for each in one.frame.objects)
    for name, objects in (("a", small), ("b", ())):
        save_sample(tmp_path / f"in/{name}.json", replace(one, frame=replace(one.frame, objects=objects)))
    for to in ("coco", "bop"):
        convert(tmp_path / "in", tmp_path / to, to)
    coco = COCO(tmp_path / "coco/annotations.json")
    for entries in (coco.imgToAnns[1], coco.imgToAnns[2]):
        assert np.array_equal(
            sum(coco.annToMask(entry) * entry["object_id"] for entry in entries), one.instances
        )
    masks = sorted(tmp_path.glob("bop/train/*/mask_visib/000000_*"))
    painted = sum((np.array(Image.open(file)) > 0) * id for id, file in enumerate(masks, start=1))
    assert np.array_equal(painted, one.instances)


def test_an_option_of_another_format_is_refused(frames, tmp_path):
    for option in ({"split": "val"}, {"frames_per_shard": 5}, {"sensor": "xyz"}):
        with pytest.raises(UserError, match=f"`{next(iter(option))}=`.*leave"):
            convert(frames, tmp_path / "out", "coco", **option)


def test_a_sets_frames_are_not_copied_into_the_set(frames):
    with pytest.raises(UserError, match="would count as more frames"):
        convert(frames, frames / "copy", "frames")
