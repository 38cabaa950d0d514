"""Every command on truncated images, empty and read-only folders, and paths in other scripts."""

import os
import shutil
import subprocess
from importlib.metadata import version

import pytest
from typer.main import get_command

from primitivepose.cli.main import build_app
from primitivepose.dataset.images import write_image
from primitivepose.dataset.storage import save_sample
from support.addon import write_photos
from support.install import ROOT
from support.run import COMMAND, two_cubes

ODD = "мои 数据 [1] #'%d"
# Root may write anywhere, unless it gives that power up.
AS_A_USER = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] * (os.geteuid() == 0)
LAYOUT = "unit: mm\ntable: [{id: 0, side: 60}]\n"
LAYOUT += "objects: [{name: tea, size: [120, 70, 65], markers: [{id: 1, side: 40, face: top}]}]\n"
LINES = {
    "addon": "--out {out}/a.zip",
    "calibrate": "{pair}/a_left.png --corners 20,50 76,50 66,20 30,20 --size 1 1 "
    "--camera c.json --out {out}/c.json",
    "camera": "{frames}",
    "convert": "{frames} --to coco --workers 1 --out {out}/coco",
    "detect": "{frames} --out {out}",
    "evaluate": "{frames} frames --json {out}/scores.json",
    "export-onnx": "--size 64x64 --out {out}/a.onnx",
    "export-poses": "format1.blend --out {out}",
    "generate": "--n 1 --size 64x32 --matcher none --workers 1 --out {out}",
    "import": "{pair} --camera c.json --no-check --out {out}",
    "markers": "layout.yaml {pair} --camera c.json --out {out}",
    "stereo": "{pair}/a_left.png {pair}/a_right.png --matcher sgbm --no-check --out {out}/d.png",
    "track": "{frames} --out {out}",
    "train": "detector --data {frames} --steps 1 --batch 1 --workers 0 --out {out}",
    "verify": "{frames}",
    "view": "{frames} --out {out}",
}
WRITERS = [name for name, line in LINES.items() if "{out}" in line]
READERS = [name for name, line in LINES.items() if "{frames}" in line or "{pair}" in line]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, sample = tmp_path_factory.mktemp("input"), two_cubes()
    save_sample(folder / "frames/a.json", sample)
    shutil.copy(folder / "frames/a.json", folder / "c.json")
    for eye in ("left", "right"):
        write_image(folder / f"pair/a_{eye}.png", getattr(sample, eye))
    for name in ("frames", "pair"):
        shutil.copytree(folder / name, folder / ODD / name)
        for path in shutil.copytree(folder / name, folder / "cut" / name).glob("*g"):
            os.truncate(path, path.stat().st_size - 20)
    (folder / "empty").mkdir()
    (folder / "read-only").mkdir(mode=0o555)
    (folder / "layout.yaml").write_text(LAYOUT)
    write_photos(folder)
    shutil.copy(ROOT / "tests/blender_addon/inside/format1.blend", folder)
    return folder


def run(folder, name, **places):
    places = {"frames": "frames", "pair": "pair"} | places
    words = [word.format(**places) for word in LINES[name].split()]
    return subprocess.run([*AS_A_USER, *COMMAND, name, *words], cwd=folder, capture_output=True, text=True)


def one_line(done):
    assert done.returncode and done.stderr.startswith("error: ") and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


def test_every_command_is_tried():
    assert LINES.keys() == get_command(build_app()).commands.keys()


@pytest.mark.parametrize("name", WRITERS)
def test_a_read_only_folder_is_named(folder, name):
    message = one_line(run(folder, name, out="read-only/new"))
    assert "read-only" in message and "Permission denied" in message and ".partial" not in message


@pytest.mark.parametrize("name", READERS)
def test_an_empty_folder_is_named(folder, tmp_path, name):
    assert "empty" in one_line(run(folder, name, frames="empty", pair="empty", out=tmp_path))


@pytest.mark.parametrize("name", [name for name in READERS if name != "camera"])
def test_a_truncated_image_is_named(folder, tmp_path, name):
    done = run(folder, name, frames="cut/frames", pair="cut/pair", out=tmp_path)
    assert "is cut short" in done.stdout + done.stderr and "Traceback" not in done.stderr
    assert name == "view" or one_line(done)  # The gallery shows what is left.


@pytest.mark.parametrize("name", sorted(LINES.keys() - {"export-onnx", "markers", "train"}))
def test_paths_may_hold_spaces_signs_and_other_scripts(folder, name):
    out = f"{ODD}/{name}"
    done = run(folder, name, frames=f"{ODD}/frames", pair=f"{ODD}/pair", out=out)
    assert done.returncode == 0, done.stderr
    assert any((folder / out).iterdir()) if name in WRITERS else done.stdout


def test_a_mistyped_option_is_one_line():
    done = subprocess.run([*COMMAND, "generate", "--n", "1", "--sed", "3"], capture_output=True, text=True)
    assert "--seed" in one_line(done) and done.returncode == 2


def test_the_version_is_the_installed_one():
    done = subprocess.run([*COMMAND, "--version"], capture_output=True, text=True, check=True)
    assert done.stdout == f"primitivepose {version('primitivepose')}\n"
