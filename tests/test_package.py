"""What setup.cfg promises, and the wheel as a user installs it."""

import json
import re
import shlex
import shutil
import socket
import subprocess
import sys
import zipfile
from importlib.metadata import packages_distributions

import pytest
from numba import njit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from primitivepose.dataset.folder import find_frames
from primitivepose.dataset.frame import read_frame
from primitivepose.geometry.compiling import cached
from primitivepose.system.extras import EXTRAS, install_advice
from support.install import (
    BLENDERS_OWN,
    FOLDERS,
    MODULES,
    ROOT,
    SETTINGS,
    distributions,
    install_wheel,
    libraries,
    package_of,
    requirements,
)


def test_the_wheel_lists_every_package():
    assert set(SETTINGS["options"]["packages"].split()) == set(map(package_of, MODULES.values()))


def test_the_required_libraries_are_those_that_the_source_imports():
    with_extras = {"backports", "compression", "lz4", "rerun_bindings"}  # They come with rosbags and Rerun.
    optional = BLENDERS_OWN.union(with_extras, *EXTRAS.values())
    used = set().union(*map(libraries, MODULES)) - sys.stdlib_module_names - optional - {"primitivepose"}
    providers = packages_distributions()  # It misses a library that is one compiled file.
    assert {canonicalize_name(providers.get(name, [name])[0]) for name in used} == {
        canonicalize_name(requirement.name) for requirement in requirements()
    }


def test_every_extra_can_be_named_when_it_is_missing():
    assert set(SETTINGS["options.extras_require"]) == {*EXTRAS, "dev"}
    for extra, modules in EXTRAS.items():
        names = {need.name.removesuffix("-sdk").replace("-", "_") for need in requirements(extra)}
        assert names - {"numpy"} == set(modules)


def test_the_pinned_versions_cover_the_set_up():
    wanted = [need for extra in {None, "dev", *EXTRAS} - {"cuda"} for need in requirements(extra)]
    lines = (ROOT / "requirements/pinned.txt").read_text().split()
    pins = {canonicalize_name(Requirement(line).name): line.partition("==")[2] for line in lines}
    assert not [need for need in wanted if pins[canonicalize_name(need.name)] not in need.specifier]
    # A CUDA build of torch brings further libraries, and fixes their versions itself.
    assert not distributions(need for need in wanted if need.name != "torch").keys() - pins.keys()


@pytest.fixture
def idle_address():
    """A port of our own, on which nothing answers."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield "{}:{}".format(*port.getsockname())


def test_the_wheel_works_with_no_extra_and_no_checkout(tmp_path, idle_address):
    programs = install_wheel(tmp_path)
    (wheel,) = tmp_path.glob("*.whl")

    def run(line):
        command = [programs / "primitivepose", *line.split()]
        environment = {"PATH": str(programs), "HOME": str(tmp_path), "OMP_NUM_THREADS": "1"}
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)

    files = [path for folder in FOLDERS for path in (ROOT / folder).rglob("[!.]*") if path.is_file()]
    shipped = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    assert shipped == {
        f"primitivepose/{path.relative_to(ROOT)}".replace("/api/", "/")
        for path in files
        if "__pycache__" not in path.parts
    }

    for line in (
        f"generate --n 1 --size 448x256 --blender {shutil.which('blender')} --workers 1 --out truth",
        "detect truth --out found",
        "view truth --predicted found",
        "addon --out addon.zip",
    ):
        done = run(line)
        assert done.returncode == 0, done.stderr
    assert read_frame(*find_frames(tmp_path / "found")).objects
    assert (tmp_path / "truth/gallery.html").stat().st_size > 1000
    assert any(name.endswith("manifest.toml") for name in zipfile.ZipFile(tmp_path / "addon.zip").namelist())

    pip = f"{programs / 'python'} -m pip install"
    for extra, line in [
        ("blender", "generate --n 1 --matcher none --out more"),
        ("blender", "export-poses addon.zip --out more"),
        ("ray", f"generate --n 1 --engine raycast --matcher none --ray {idle_address} --out more"),
        ("onnx", "export-onnx --size 64x64 --out detector.onnx"),
    ]:
        done = run(line)
        assert done.returncode == 1 and "Traceback" not in done.stderr, done.stderr
        assert f"{pip} {shlex.quote(f'{wheel}[{extra}]')}" in done.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("record", "advice"),
    [
        ({"url": ROOT.as_uri(), "dir_info": {"editable": True}}, f"--editable '{ROOT}[ray]'`"),
        (
            {"url": "file:///src/pp", "vcs_info": {"vcs": "git", "commit_id": "82c2"}},
            "'primitivepose[ray] @ git+file://localhost/src/pp@82c2'`",
        ),
        ({"url": "file:///gone/pp.whl", "archive_info": {}}, "'.[ray]'` in a clone of the project"),
    ],
    ids=["editable", "git", "deleted wheel"],
)
def test_an_extra_is_installed_from_where_the_package_came(tmp_path, monkeypatch, record, advice):
    (tmp_path / "primitivepose-0.dist-info").mkdir()
    (tmp_path / "primitivepose-0.dist-info/direct_url.json").write_text(json.dumps(record))
    monkeypatch.syspath_prepend(tmp_path)
    assert install_advice("ray").endswith(f"-m pip install {advice}")


def test_every_kernel_can_do_without_its_cache():
    users = [module for module, path in MODULES.items() if re.search(r"jit\(cache=", path.read_text("utf-8"))]
    assert users == ["primitivepose.geometry.compiling"]
    homeless = {}
    exec("def double(x): return 2 * x", homeless)  # Numba finds no place for the cache of this either.
    assert cached(njit)(homeless["double"])(21) == 42
