"""The manual's examples, limits and links."""

import ast
import re
import subprocess
import sys

from support.install import ROOT, nodes


def test_the_readmes_python_examples_run_in_order_in_an_empty_folder(tmp_path):
    examples = re.findall(r"^```python\n(.*?)^```", (ROOT / "README.md").read_text("utf-8"), re.M | re.S)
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
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]
    links = [
        (page.name, page.parent / (file or page.name), anchor)
        for page in pages
        for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text("utf-8"))
    ]
    assert len(links) > 20
    assert [(name, file) for name, file, _ in links if not file.exists()] == []
    assert [(name, anchor) for name, file, anchor in links if anchor and anchor not in anchors(file)] == []
