import ast
import configparser
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BASE = {"geometry", "dataset"}
MAY_IMPORT = {
    "geometry": set(),
    "dataset": {"geometry"},
    "stereo": BASE,
    "generator": BASE | {"stereo"},
    "annotate": BASE,
    "blender_addon": BASE | {"annotate"},
    "detector": BASE | {"stereo"},
    "evaluation": BASE,
    "report": BASE | {"stereo", "evaluation"},
    "cli": BASE | {"stereo", "generator", "annotate", "blender_addon", "detector", "evaluation", "report"},
}


@pytest.mark.parametrize("folder", MAY_IMPORT)
def test_a_folder_imports_only_those_below_it(folder):
    used = set()
    for path in (ROOT / folder).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                used.add((node.module or node.names[0].name).split(".")[0])
    assert used - {folder} <= MAY_IMPORT[folder]


def test_the_wheel_lists_every_package():
    settings = configparser.ConfigParser()
    settings.read(ROOT / "setup.cfg")
    folders = {path.parent for folder in MAY_IMPORT for path in (ROOT / folder).rglob("*.py")}
    packages = {".".join(("primitivepose", *folder.relative_to(ROOT).parts)) for folder in folders}
    assert set(settings["options"]["packages"].split()) == packages


def test_every_link_in_the_manual_leads_to_a_file():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        (page, link) for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []
