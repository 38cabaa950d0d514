"""The source as its imports show it, and the package as setup.cfg describes it."""

import ast
import configparser
import functools
import shutil
import subprocess
import sys
import venv
from importlib import metadata
from importlib.util import resolve_name
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).resolve().parents[2]
SETTINGS = configparser.ConfigParser()
SETTINGS.read(ROOT / "setup.cfg")
FOLDERS = [line.split(" = ")[1] for line in SETTINGS["options"]["package_dir"].strip().splitlines()]
BLENDERS_OWN = {"addon_utils", "blf", "bmesh", "bpy", "bpy_extras", "gpu", "gpu_extras", "mathutils"}


def requirements(extra=None):
    text = SETTINGS["options.extras_require"][extra] if extra else SETTINGS["options"]["install_requires"]
    return [Requirement(line) for line in text.strip().splitlines()]


def package_of(path):
    return ".".join(("primitivepose", *path.parent.relative_to(ROOT).parts)).replace(
        "primitivepose.api", "primitivepose"
    )


def module_of(path):
    return package_of(path) if path.stem == "__init__" else f"{package_of(path)}.{path.stem}"


MODULES = {module_of(path): path for folder in FOLDERS for path in (ROOT / folder).rglob("*.py")}


@functools.cache
def nodes(module):
    return list(ast.walk(ast.parse(MODULES[module].read_bytes())))


def imported_names(tree_nodes, package):
    """The full name of all that is imported: relatively or not, in a function, or by `import_module`."""
    for node in tree_nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{base}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("import_module", "__import__")):
            yield from (resolve_name(a.value, package) for a in node.args[:1] if isinstance(a, ast.Constant))


def imports(module):
    return set(imported_names(nodes(module), package_of(MODULES[module])))


def libraries(module):
    return {name.split(".")[0] for name in imports(module)}


def reached(modules):
    """Those modules, and all of ours that they import in turn."""
    found, waiting = set(), list(modules)
    while waiting:
        name = waiting.pop()
        if name and name not in found:
            found.add(name)
            waiting += [name.rpartition(".")[0], *(imports(name) if name in MODULES else ())]
    return found & MODULES.keys()


def distributions(wanted):
    """The installed distributions that those requirements bring, with all that they need in turn."""
    found, waiting = {}, list(wanted)
    while waiting:
        requirement = waiting.pop()
        name = canonicalize_name(requirement.name)
        if name not in found:
            found[name] = metadata.distribution(name)
            needs = map(Requirement, found[name].requires or ())
            extras = [{"extra": extra} for extra in ("", *requirement.extras)]
            waiting += [need for need in needs if not need.marker or any(map(need.marker.evaluate, extras))]
    return found


def install_wheel(folder):
    """Build a wheel, and install it where there is nothing but its required libraries. Returns `bin`.

    The libraries are links to this environment's, so nothing is downloaded.
    """
    source, environment = folder / "source", folder / "environment"
    for name in FOLDERS:
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    pip, offline = [sys.executable, "-m", "pip", "-q"], ["--no-deps", "--no-index"]
    subprocess.run([*pip, "wheel", *offline, "--no-build-isolation", "-w", folder, source], check=True)
    shutil.rmtree(source)
    venv.create(environment, symlinks=True)
    python, (wheel,) = environment / "bin/python", folder.glob("*.whl")
    subprocess.run([*pip, "--python", python, "install", *offline, "--no-compile", wheel], check=True)
    (site,) = environment.glob("lib/*/site-packages")
    for library in distributions(requirements()).values():
        for top in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(library.locate_file(top))
    return python.parent
