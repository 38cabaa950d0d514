"""Runs every case under inside/ in each Blender, with the add-on installed from its zip."""

import ast
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from primitivepose.blender_addon.bundle import build_addon
from primitivepose.dataset.frame import read_frame
from primitivepose.generator.blender.process import BlenderProcess
from support.addon import BLENDERS, TESTS, private_blender, write_test_files

INSIDE = Path(__file__).parent / "inside"
CASES = [
    pytest.param(module, node.name, id=node.name)
    for module in ("annotating", "files", "reviewing")
    for node in ast.parse((INSIDE / f"{module}.py").read_bytes()).body
    if isinstance(node, ast.FunctionDef) and [argument.arg for argument in node.args.args] == ["folder"]
]


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    write_test_files(folder)
    shutil.copy(INSIDE / "format1.blend", folder)
    build_addon(folder / "addon.zip")
    return folder


@pytest.fixture
def folder(originals, tmp_path):
    return shutil.copytree(originals, tmp_path / "files")


@pytest.fixture(scope="module", params=BLENDERS)
def blender(request, originals, tmp_path_factory):
    with (
        pytest.MonkeyPatch.context() as patch,
        BlenderProcess(BLENDERS[request.param], threads=1, stall=120) as process,
    ):
        for name, value in private_blender(tmp_path_factory.mktemp("blender")).items():
            patch.setenv(name, value)
        for path in (TESTS, INSIDE):
            process.call("site:addsitedir", str(path))
        process.call("support.addon_user:install_addon", originals / "addon.zip")
        yield process


@pytest.mark.parametrize(("module", "case"), CASES)
def test_inside_blender(blender, folder, module, case):
    blender.call("support.addon_inside:run", module, case, folder)
    assert not blender.restarts


@pytest.mark.parametrize("blender", ["bpy"], indirect=True)
def test_detect_runs_the_installed_program_and_can_be_cancelled(blender, folder):
    blender.call(
        "reviewing:detecting_in_the_background", folder, str(Path(sys.executable).with_name("primitivepose"))
    )


def test_the_viewport_drawing_works_offscreen(blender, folder):
    if blender.version.startswith("3."):
        pytest.skip("this Blender is tested in a real window instead")
    for case in (
        "the_grid_boxes_hints_and_magnifier_are_drawn",
        "the_side_views_show_the_selected_objects_points",
    ):
        blender.call("support.addon_inside:run", "drawing", case, folder)
    assert not blender.restarts


def test_blenders_own_validator_accepts_the_zip(blender, originals):
    if blender.version.startswith("3."):
        pytest.skip("extensions came with Blender 4.2")
    scripts = Path(blender.call("bpy.utils:system_resource", "SCRIPTS"))
    validator = scripts / "addons_core" / "bl_pkg" / "cli" / "blender_ext.py"
    done = subprocess.run(
        [sys.executable, validator, "validate", originals / "addon.zip"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "Success" in done.stdout, done.stdout + done.stderr


def test_the_zip_imports_only_what_blender_ships(originals):
    shipped = {
        *sys.stdlib_module_names,
        "numpy",
        "bpy",
        "bpy_extras",
        "mathutils",
        "gpu",
        "gpu_extras",
        "blf",
    }
    with zipfile.ZipFile(originals / "addon.zip") as archive:
        sources = [archive.read(name) for name in archive.namelist() if name.endswith(".py")]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source, feature_version=(3, 10)))]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level]
    assert {name.partition(".")[0] for name in names} <= shipped - {"tomllib"}


def run(*command):
    return subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)


def export_poses(*options):
    return run(sys.executable, "-m", "primitivepose.cli.main", "export-poses", *options)


def test_the_command_exports_with_bpy_and_with_a_blender_executable_alike(folder):
    scene = folder / "format1.blend"
    first = export_poses(scene, "--out", folder / "a", "--gt-yml")
    second = export_poses(scene, "--out", folder / "b", "--blender", BLENDERS["debian"], "--only-done")
    assert (first.returncode, first.stdout) == (0, f"exported 4 of 4 photos to {folder / 'a'}\n"), (
        first.stderr
    )
    assert (second.returncode, second.stdout) == (0, f"exported 1 of 1 photos to {folder / 'b'}\n"), (
        second.stderr
    )
    a, b = (read_frame(folder / out / "img1.json").objects[0] for out in "ab")
    assert abs(a.corners() - b.corners()).max() < 1e-6 and (folder / "a" / "img1_gt.yml").is_file()


def test_the_script_names_a_missing_photo_exports_the_rest_and_fails(folder):
    (folder / "photos" / "img10.png").unlink()
    script = TESTS.parent / "annotate" / "export.py"
    done = run(
        BLENDERS["debian"], "-b", folder / "format1.blend", "-P", script, "--", "--out", folder / "out"
    )
    assert done.returncode == 1 and "img10.png is missing" in done.stderr and "Traceback" not in done.stderr
    assert len(list((folder / "out").glob("*.json"))) == 3


def test_the_command_keeps_a_gt_yml_that_it_did_not_write(folder):
    theirs = folder / "out" / "img1_gt.yml"
    theirs.parent.mkdir()
    theirs.write_text("%YAML:1.0\n")
    done = export_poses(folder / "format1.blend", "--out", folder / "out", "--gt-yml")
    assert done.returncode == 1 and "img1_gt.yml" in done.stderr and "3 of 4" in done.stdout
    assert theirs.read_text() == "%YAML:1.0\n" and not (folder / "out" / "img1.json").exists()


def test_a_blender_that_is_older_than_the_file_is_named(folder):
    with BlenderProcess(None, threads=1) as later:
        later.call("site:addsitedir", str(TESTS))
        later.call("support.addon_inside:save_again", folder / "format1.blend")
    done = export_poses(folder / "format1.blend", "--out", folder / "out", "--blender", BLENDERS["debian"])
    assert done.returncode == 1 and "Blender 3.4" in done.stderr and "later Blender" in done.stderr, (
        done.stderr
    )


def test_a_file_that_is_no_blend_gives_one_line(folder):
    done = export_poses(folder / "upright.npy", "--out", folder / "out")
    assert done.returncode == 1 and "cannot open" in done.stderr and "Traceback" not in done.stderr
