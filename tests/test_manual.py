"""The manual's examples, limits and links, and the site that `make docs` builds."""

import ast
import re
import shlex
import subprocess
import sys

import pytest
from typer.main import get_command

import primitivepose as pp
from primitivepose.cli.main import build_app
from support.install import ROOT, nodes
from support.manual import DOCS, blocks
from support.pages import chromium
from support.run import wait_until


def test_the_readmes_python_examples_run_in_order_in_an_empty_folder(tmp_path):
    examples = [text for language, text in blocks(ROOT / "README.md") if language == "python"]
    assert examples
    (tmp_path / "readme.py").write_text("\n".join(examples), "utf-8")
    done = subprocess.run([sys.executable, "readme.py"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_table_of_limits_agrees_with_the_source():
    page = (ROOT / "docs/limits.md").read_text("utf-8")
    rows = re.findall(r"\| ([\d,]+) (\w*)[^|]*\| `([\w.]+)\.(\w+)` \|", page)
    assert len(rows) == page.count(".MAX_") > 20
    for number, unit, module, name in rows:
        (value,) = (
            eval(ast.unparse(node.value))  # Some of these modules import only inside Blender.
            for node in nodes(f"primitivepose.{module}")
            if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name
        )
        assert int(number.replace(",", "")) << {"MB": 20, "GB": 30}.get(unit, 0) == value, (module, name)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_in_the_manual_leads_to_a_file_and_its_heading():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]
    links = [
        (page.name, page.parent / (file or page.name), anchor)
        for page in pages
        for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [(name, file) for name, file, _ in links if not file.exists()] == []
    assert [(name, anchor) for name, file, anchor in links if anchor and anchor not in anchors(file)] == []


def test_every_command_that_the_manual_shows_parses():
    examples = [text for page in [ROOT / "README.md", *DOCS.glob("*.md")] for _, text in blocks(page)]
    lines = re.findall(r"^primitivepose ([^$\n]*)$", "\n".join(examples).replace("\\\n", ""), re.M)
    assert len(lines) > 40
    for line in lines:
        command, words = get_command(build_app()), shlex.split(line, comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        command.make_context(line, words)


def test_the_api_reference_has_every_public_name():
    listed = re.findall(r"^::: primitivepose\.(\w+)$", (DOCS / "api/python.md").read_text("utf-8"), re.M)
    assert sorted(listed) == sorted(pp.__all__)


@pytest.fixture
def site():
    if not (ROOT / "build/site/index.html").exists():
        pytest.skip("`make docs` has not built the site")
    return ROOT / "build/site"


def test_the_site_embeds_nothing_from_another_host(site):
    outside = r"""<(?!a )\w+ [^>]*(?:src|href)=["'](?:\w+:)?//[^>]*|url\(["']?(?:\w+:)?//[^)]*"""
    files = [*site.rglob("*.html"), *site.rglob("*.css")]
    assert len(files) > 30
    assert [found for file in files for found in re.findall(outside, file.read_text("utf-8"))] == []


def test_the_site_is_searched_from_disk_and_loads_only_its_own_files(site):
    with chromium() as browser:
        browser.open(site / "index.html")
        browser.click(".md-search__button")
        dialog = "[...document.body.children].find((node) => node.shadowRoot).shadowRoot"
        wait_until(lambda: browser.get(f"{dialog}.activeElement?.tagName") == "INPUT")
        browser.get("document.execCommand('insertText', false, 'world_pose')")
        wait_until(lambda: browser.get(f"!!{dialog}.querySelector('a[href*=\"api/python.html\"]')"))
        loaded = browser.get("performance.getEntriesByType('resource').map((entry) => entry.name)")
        assert [name for name in loaded if not name.startswith("file:")] == browser.errors() == []
