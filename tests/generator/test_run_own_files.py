"""Runs and streams with a user's own meshes and photographs."""

import shutil

import numpy as np
import pytest
import trimesh

from primitivepose.dataset.images import write_image
from primitivepose.dataset.storage import load_sample
from primitivepose.dataset.verify import verify_folder
from primitivepose.generator.pipeline import Pipeline
from primitivepose.generator.recipe import read_recipe
from primitivepose.generator.run.generate import generate
from primitivepose.generator.stream import FrameStream
from primitivepose.generator.surfaces.photos import load_photos
from primitivepose.geometry.errors import UserError
from support.run import SMALL, contents, frame_files, generating, manifest, own_files, wait_for_frames

FRAMES = 9


def options(folder):
    files = {"meshes": [folder / "parts", folder / "disc.ply"], "textures": folder / "photos"}
    return SMALL | files | {"mesh_unit": "mm", "views": 3, "matcher": "none"}


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    return own_files(tmp_path_factory.mktemp("mine"))


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, originals):
    return generate(FRAMES, tmp_path_factory.mktemp("set"), **options(originals)).out


def test_frames_show_the_meshes_at_their_size_and_the_photographs_everywhere(unbroken):
    sample = load_sample(frame_files(unbroken)[4])
    sizes = {"block": [0.08, 0.05, 0.03], "disc": [0.09, 0.09, 0.02]}
    assert sample.frame.objects
    for obj in sample.frame.objects:
        assert obj.size == pytest.approx(sizes[obj.name], abs=1e-4)
    red, green, _ = np.moveaxis(sample.left.astype(int), 2, 0)
    assert (red > green)[np.isfinite(sample.depth)].mean() > 0.98
    assert not verify_folder(unbroken).problems


def test_killed_and_resumed_after_the_originals_have_gone_it_is_the_same(tmp_path, originals, unbroken):
    mine, out = shutil.copytree(originals, tmp_path / "mine"), tmp_path / "set"
    meshes = ["--meshes", mine / "parts", mine / "disc.ply", "--mesh-unit", "mm"]
    more = ["--textures", mine / "photos", "--views", 3, "--matcher", "none", "--shard", "1/2"]
    with generating(out, 1_000_000, *meshes, *more) as run:
        wait_for_frames(run, out, 1)
    shutil.rmtree(mine)
    generate(FRAMES, out, **options(mine) | {"workers": 2})
    files = contents(out)
    assert manifest(out) | {"n": FRAMES} == manifest(unbroken)
    assert all(files[name] == data for name, data in contents(unbroken).items() if name != "dataset.json")


def test_lost_and_damaged_copies_are_restored(tmp_path, originals, unbroken):
    out = shutil.copytree(unbroken, tmp_path / "set")
    next((out / "models").iterdir()).unlink()
    next((out / "textures").iterdir()).write_bytes(b"half")
    assert generate(FRAMES, out, **options(originals)).made == 0
    assert contents(out) == contents(unbroken)


def test_other_files_are_refused(tmp_path, originals, unbroken):
    mine = shutil.copytree(originals, tmp_path / "mine")
    with pytest.raises(UserError, match="made with other `textures=`"):
        generate(FRAMES, unbroken, **options(mine) | {"textures": mine / "photos/a.png"})
    trimesh.creation.box((80, 50, 31)).export(mine / "parts/block.stl")
    with pytest.raises(UserError, match=r"made with .*meshes"):
        generate(FRAMES, unbroken, **options(mine))


def test_the_stream_and_the_sets_own_recipe_give_the_stored_scenes(originals, unbroken):
    shared = {key: value for key, value in options(originals).items() if key not in ("engine", "workers")}
    streamed = next(FrameStream(start=3, **shared).samples())
    again = Pipeline(read_recipe(unbroken, manifest(unbroken)["settings"]))(3)
    stored = load_sample(frame_files(unbroken)[3])
    assert np.array_equal(streamed.instances, stored.instances)
    assert np.array_equal(again.instances, stored.instances)
    assert np.abs(streamed.left.astype(int) - stored.left).mean() < 6


def test_photographs_count_by_their_contents_and_other_files_are_passed_over(tmp_path, originals):
    folder = shutil.copytree(originals / "photos", tmp_path / "photos")
    (folder / "a.png").rename(folder / "z é.PNG")
    shutil.copy(folder / "z é.PNG", folder / "copy.png")
    for name in ("._a.png", "Thumbs.db"):
        (folder / name).write_bytes(b"no image")
    assert load_photos(folder) == load_photos(originals / "photos")
    write_image(folder / "grey.png", np.zeros((1, 7), np.uint16))
    assert len(load_photos(folder)) == 3


def test_a_damaged_photograph_or_a_wrong_folder_is_named(tmp_path):
    with pytest.raises(UserError, match="holds no images"):
        load_photos(tmp_path)
    with pytest.raises(UserError, match="absent does not exist"):
        load_photos(tmp_path / "absent")
    (tmp_path / "bad.jpg").write_bytes(b"no image")
    with pytest.raises(UserError, match=r"bad\.jpg"):
        load_photos(tmp_path)
