"""What a run makes, and what it refuses."""

import shutil

import numpy as np
import pytest
import torch
import yaml
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from primitivepose.dataset.frame import read_frame
from primitivepose.dataset.images import read_image
from primitivepose.dataset.storage import load_sample
from primitivepose.generator.preset import load_preset
from primitivepose.generator.run.generate import generate
from primitivepose.generator.run.settings import REPRESENTATION_KINDS
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.matcher import load_matcher
from primitivepose.stereo.representations import read_representation
from support.cameras import reference_weights
from support.run import CHECKOUT, SMALL, contents, frame_files, manifest, primitivepose, stamps


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return generate(5, tmp_path_factory.mktemp("set"), **SMALL).out


@pytest.fixture
def out(original, tmp_path):
    return shutil.copytree(original, tmp_path / "set")


def write_preset(path, **objects):
    data = load_preset("tabletop").model_dump(mode="json", exclude_none=True)
    path.write_text(yaml.safe_dump(data | {"objects": data["objects"] | objects}))
    return path


def test_the_matcher_saw_the_views_as_they_are_stored(original):
    sample = load_sample(frame_files(original)[2])
    assert sample.frame.files["left"] == "000002_left.jpg"
    reach = sample.frame.extra["max_disparity"]
    again = np.minimum(load_matcher("sgbm")(sample.left, sample.right, reach).disparity, reach)
    assert np.abs(again - sample.disparity).max() <= sample.frame.disparity_scale


def test_the_default_pipeline_gives_the_same_files_with_any_number_of_workers(tmp_path, capsys):
    for workers in (1, 2):
        generate(6, tmp_path / str(workers), size=(160, 96), workers=workers)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    recorded = manifest(tmp_path / "1")
    assert recorded["blender_version"][0].isdigit()
    assert len(recorded["weights_sha256"]) == 64
    assert len(load_sample(frame_files(tmp_path / "1")[0]).frame.files) == 6
    log = capsys.readouterr().err
    assert all(words in log for words in ("needed for 6 frames", "`keep=` (", "6/6 frames"))


def test_other_weights_are_refused_even_when_nothing_is_left_to_make(tmp_path):
    options = SMALL | {"matcher": "aanet"}
    generate(1, tmp_path / "set", **options)
    shipped, before = CHECKOUT / "stereo/weights/compact.safetensors", stamps(tmp_path / "set")
    with safe_open(shipped, "np") as file:
        changed = {name: np.asarray(value + value) for name, value in load_file(shipped).items()}
        save_file(changed, tmp_path / "other.safetensors", file.metadata())
    with pytest.raises(UserError, match="made with other weights"):
        generate(1, tmp_path / "set", weights=tmp_path / "other.safetensors", **options)
    assert stamps(tmp_path / "set") == before


def test_a_set_made_with_the_authors_network_is_whole_without_confidence(tmp_path):
    torch.save(reference_weights(), tmp_path / "aanet.pth")
    options = SMALL | {"matcher": "aanet", "weights": tmp_path / "aanet.pth"}
    generate(1, tmp_path / "set", **options)
    assert generate(1, tmp_path / "set", **options).made == 0
    assert "confidence" not in manifest(tmp_path / "set")["settings"]["keep"]
    with pytest.raises(UserError, match="published AANet makes no confidence"):
        generate(1, tmp_path / "other", **options | {"keep": "confidence"})


def test_a_larger_n_extends_a_set_and_a_smaller_one_leaves_it(tmp_path, original):
    generate(2, tmp_path, **SMALL)
    first = {path: stamp for path, stamp in stamps(tmp_path).items() if path.name.startswith("0000")}
    summary = generate(5, tmp_path, preset=write_preset(tmp_path / ".same.yaml"), **SMALL)
    (tmp_path / ".same.yaml").unlink()
    assert (summary.made, summary.found) == (3, 2)
    assert first.items() <= stamps(tmp_path).items()
    assert generate(1, tmp_path, **SMALL).made == 0
    assert contents(tmp_path) == contents(original)


def test_a_set_of_version_0_2_resumes_with_the_same_scenes(tmp_path):
    released = CHECKOUT / "tests/generator/set_of_0.2"
    shutil.copy(released / "dataset.json", tmp_path)
    generate(2, tmp_path, seed=3, preset="desk", camera="zed2", size=(112, 64), keep="none", workers=1)
    then, now = (read_frame(frame_files(folder)[0]) for folder in (released, tmp_path))
    assert [obj.name for obj in now.objects] == [obj.name for obj in then.objects]
    for ours, theirs in zip(now.objects, then.objects, strict=True):
        np.testing.assert_allclose(
            [ours.translation, ours.size], [theirs.translation, theirs.size], atol=1e-5
        )
    assert manifest(tmp_path) == manifest(released) | {"n": 2}


def test_progress_counts_the_frames_that_were_there(out):
    calls = []
    generate(7, out, quiet=True, on_progress=lambda *call: calls.append(call), **SMALL)
    assert (calls[0], calls[-1], calls) == ((5, 7), (7, 7), sorted(calls))


def test_what_a_killed_run_left_is_cleared_and_other_files_stay(out, original):
    (out / "000/000001.json").unlink()
    for name in (".000001.json.partial", ".000007_left.jpg.partial", "000008_depth.png", "000008_mine.png"):
        (out / "000" / name).write_bytes(b"half")
    generate(5, out, **SMALL)
    assert contents(out) == contents(original) | {"000/000008_mine.png": b"half"}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seed": 1}, "seed 0, not 1"),
        ({"engine": "cycles"}, 'engine "raycast", not "cycles"'),
        ({"matcher": "none"}, 'matcher "sgbm", not "none"'),
        ({"keep": "left"}, "keep"),
        ({"views": 2}, "views 1, not 2"),
        ({"png": True}, "png false, not true"),
        ({"size": (128, 64)}, "camera.width 112, not 128"),
        ({"size": None}, "a camera given by `camera=`"),
        ({"preset": "household", "camera": "zed2"}, "preset"),
    ],
)
def test_other_settings_are_refused_without_touching_anything(out, change, message):
    before = stamps(out), contents(out)
    with pytest.raises(UserError, match=f"was made with {message}"):
        generate(9, out, **SMALL | change)
    assert (stamps(out), contents(out)) == before


def test_a_preset_counts_by_its_contents(out, tmp_path):
    with pytest.raises(UserError, match=r"preset\.objects\.count .*, not \[1, 2\]"):
        generate(9, out, preset=write_preset(tmp_path / "tabletop.yaml", count=[1, 2]), **SMALL)


@pytest.mark.parametrize("name", ["thesis.tex", "dataset.json"])
def test_a_folder_that_is_not_ours_is_refused(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(UserError, match="holds other files"):
        generate(1, tmp_path, **SMALL)
    assert contents(tmp_path) == {name: b"{}"}


def test_a_run_that_cannot_start_says_why_in_a_line_and_leaves_no_folder(tmp_path):
    result = primitivepose("generate", "--n", 9, "--matcher", "none", "--blender", "absent", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("error: absent is not a program")
    assert "Traceback" not in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "`n=` is 0"),
        ({"seed": -1}, "`seed=` is -1"),
        ({"workers": 0}, "`workers=` is 0"),
        ({"views": 0}, "`views=` is 0"),
        ({"motion": "hand-held"}, "needs several views"),
        ({"views": 2, "motion": "orbit"}, "no motion 'orbit'"),
        ({"shard": "4/4"}, "shards count from 0"),
        ({"shard": "1"}, "write it as I/N"),
        ({"keep": "left,dept"}, "no kind for `keep=` 'dept'"),
        ({"keep": ""}, "no kind for `keep=`"),
        ({"keep": "disparity", "matcher": "none"}, "makes no disparity"),
        ({"weights": "a.pth", "matcher": "sgbm"}, "takes no weights"),
        ({"engine": "luxcore"}, "no engine 'luxcore'"),
        ({"preset": "household", "size": (64, 64)}, "with `camera=`"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        generate(**{"n": 1, "out": tmp_path} | options)


def test_keep_stores_less_and_needs_no_engine_for_labels(tmp_path, original):
    generate(1, tmp_path, size=SMALL["size"], keep=" Depth, instances,", blender="absent")
    files = contents(tmp_path / "000")
    assert set(files) == {"000000.json", "000000_depth.png", "000000_instances.png"}
    assert files["000000_depth.png"] == contents(original / "000")["000000_depth.png"]


@pytest.mark.parametrize("matcher", ["sgbm", "none"])
def test_written_representations_equal_those_computed_on_reading(tmp_path, matcher):
    generate(1, tmp_path, keep="all", png=True, **SMALL | {"matcher": matcher})
    (path,) = frame_files(tmp_path)
    files = load_sample(path).frame.files
    assert files["left"] == "000000_left.png"
    for kind, name in REPRESENTATION_KINDS.items():
        assert np.array_equal(read_image(path.parent / files[kind]), read_representation(path, name))
