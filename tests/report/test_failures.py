"""Studying a detector's failures, from the report to the gallery, as a user does."""

import os
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from primitivepose.dataset.frame import Frame, write_frame
from primitivepose.dataset.storage import save_sample
from primitivepose.evaluation import compare, evaluate
from primitivepose.geometry.transforms import rigid
from primitivepose.report.evaluation_page import worst_frames, write_evaluation_page
from primitivepose.report.gallery.page import SMALL_SET, write_gallery
from support.boxes import table_sets, write_set
from support.pages import HEIGHT, MARKUP, WIDTH
from support.run import primitivepose, two_cubes

SAMPLE = two_cubes()
CAMERA, (NEAR, FAR) = SAMPLE.frame.camera, SAMPLE.frame.objects
NAMES = "#frames figcaption span:first-child"
CELLS = "[...node.children].map((cell) => cell.textContent)"


def box(id, x=0.0, z=1.0, **more):
    return replace(NEAR, **{"id": id, "translation": np.array([x, 0, z]), "occlusion": 0.0} | more)


def crowd(n, **more):
    return Frame(CAMERA, tuple(box(at + 1, z=1.0 + at, **more) for at in range(n)))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """Frame `bad` has a pair that is 10 cm apart in depth, a miss, a false box and a hidden object."""
    folder = tmp_path_factory.mktemp("study")
    hidden = box(7, -0.8, 2.0, occlusion=0.95, name="pin")
    truth = Frame(CAMERA, (replace(NEAR, name="mug"), FAR, hidden))
    found = (box(1, 0.9, 2.5, score=0.3), box(2, -0.05, 1.1, score=0.9), replace(hidden, id=3, score=0.5))
    save_sample(folder / "truth/bad.json", replace(SAMPLE, frame=truth))
    masks = (SAMPLE.instances == 1) * np.uint16(2)
    save_sample(
        folder / "found/bad.json", replace(SAMPLE, frame=Frame(CAMERA, found), instances=masks), ["instances"]
    )
    for name, true, predicted in (
        ("a", [box(1, name="mugwort")], [box(1, 0.02)]),
        ("b", [box(1, name="mug"), box(2, z=2.0)], [box(1)]),
        ("c", [box(1, name="bolt")], [box(1, 0.2)]),
    ):
        save_sample(
            folder / f"truth/{name}.json", replace(SAMPLE, frame=Frame(CAMERA, tuple(true))), ["left"]
        )
        write_frame(folder / f"found/{name}.json", Frame(CAMERA, tuple(predicted)))
    methods = compare(folder / "truth", {"found": folder / "found", "ideal": folder / "truth"})
    return write_evaluation_page(folder / f"{MARKUP} #1.html", methods)


@pytest.fixture
def gallery(study):
    return study.with_name(f"{study.stem}_files") / "1.html"


def on_screen(browser, selector):
    found = browser.rectangles(selector)
    return found and all(x >= 0 and y >= 0 and u <= WIDTH and v <= HEIGHT for x, y, u, v in found)


def test_two_clicks_lead_from_the_report_to_the_worst_frames_misses_seen_from_above(study, browser):
    browser.open(study)
    assert on_screen(browser, "nav a")
    browser.click("nav a")
    assert on_screen(browser, "#worst .row:first-of-type a")
    with browser.moving():
        browser.click("#worst a")
    assert browser.each("#name") == ["bad"]
    assert browser.each(".panel.top .tag.missed") == ["2"]
    assert on_screen(browser, ".panel.top canvas, .panel.top .missed .front, #large, #objects tr")
    with browser.moving():
        browser.click("dialog option[value='2.html']")
    assert browser.each("#name, #summary") == ["bad", "IoU 1.00"] and browser.each(".panel.top canvas")
    assert browser.errors() == []


def test_each_row_has_its_partner_or_its_fault_and_the_picture_the_same(gallery, browser):
    browser.open(gallery, "#frame=bad")
    assert [row[:5] for row in browser.each("#objects tbody tr", CELLS)] == [
        ["2 cube", "", "missed", "", ""],
        ["", "P1", "false", "", "0.30"],
        ["1 mug", "P2", "0.50", "+100", "0.90"],
        ["7 pin", "P3", "hidden", "0", "0.50"],
    ]
    assert browser.each("#large .tag") == ["2 missed", "P1 false", "1 · P2 0.50", "7 · P3 hidden"]


def test_pointing_at_a_box_or_a_row_singles_out_both_and_masks_can_be_shown(gallery, browser):
    browser.open(gallery, "#frame=bad")
    for pointed, row in (
        ("#objects tbody th", "1"),
        ("#large g[data-row='0']", "0"),
        (".top g[data-row='3']", "3"),
    ):
        browser.point(pointed)
        assert browser.each("tr.single, #views g[data-row]:not(.faded)", "node.dataset.row") == [row] * 4
    browser.point("#name")
    assert browser.each("#detail .faded") == []
    assert set(browser.each("#large .mask", "getComputedStyle(node).display")) == {"none"}
    browser.click("[name=masks]")
    rows, columns = np.nonzero(SAMPLE.instances == 1)
    expected = [columns.min(), rows.min(), np.ptp(columns), np.ptp(rows)]
    bounds = "['x', 'y', 'width', 'height'].map((key) => node.getBBox()[key])"
    assert browser.each("#large [data-row='0'] .mask", bounds) == [expected] * 2


def test_the_top_and_side_views_show_a_wrong_depth_over_the_points(gallery, browser):
    browser.open(gallery, "#frame=bad")
    browser.click("#objects tr[data-row='0'] th")
    bounds = "['x', 'y', 'width', 'height'].map((key) => Math.round(node.getAttribute(key)))"
    assert browser.each(".top [data-row='0'] rect", bounds) == [
        [-200, -1150, 300, 300],
        [-200, -1250, 300, 300],
    ]
    assert browser.each(".side [data-row='0'] rect", bounds) == [[850, -150, 300, 300], [950, -150, 300, 300]]
    pixels = "node.getContext('2d').getImageData(0, 0, node.width, node.height).data"
    alphas = f"[...{pixels}].filter((_, at) => at % 4 == 3)"
    for view, axis, front in ("top", 0, -850), ("side", 1, 850):  # The camera sees only the cube's front.
        ((width, alpha),) = browser.each(f".{view} canvas", f"[node.width, {alphas}]")
        x, y, span, _ = map(float, browser.each(f".{view} svg", "node.getAttribute('viewBox')")[0].split())
        places = np.nonzero(np.reshape(alpha, (-1, width)))[axis] * span / width + (y, x)[axis]
        assert len(places) > 100 and np.median(places) == pytest.approx(front, abs=5)
    browser.click("#objects tr[data-row='0'] th")
    assert "box=" not in browser.get("location.hash")


@pytest.mark.parametrize("looking", ["down", "level"])
def test_up_is_the_worlds(tmp_path, browser, looking):
    rotation = {"down": np.diag([1.0, -1, -1]), "level": [[0, 0, 1], [1, 0, 0], [0, 1, 0]]}[looking]
    tall = box(1, size=np.array([0.1, 0.2, 0.3]))
    write_frame(tmp_path / "a.json", Frame(CAMERA, (tall,), rigid(rotation, (0, 0, 0))))
    browser.open(write_gallery(tmp_path), "#frame=a")
    sides = browser.each(
        ".top rect, .side rect", "['width', 'height'].map((key) => Math.round(node.getAttribute(key)))"
    )
    assert sides == {"down": [[100, 200], [200, 300]], "level": [[200, 300], [300, 100]]}[looking]


def test_frames_are_sorted_and_filtered_by_their_failures_and_objects(gallery, browser):
    browser.open(gallery)
    assert browser.each(NAMES) == ["bad", "b", "c", "a"]
    orders = {"false": "bad a b c", "missed": "b bad a c", "iou": "b bad c a", "object": "c b bad a"}
    for sort, names in (orders | {"name": "a b bad c"}).items():
        browser.click(f"#sort [value={sort}]")
        assert browser.each(NAMES) == names.split()
    browser.drag("[data-key=iou] [data-low='0.5']", "[data-key=iou] [data-low='0.05']")
    assert (browser.each(NAMES), browser.each("#filters")) == (["bad", "c"], ["IoU 0.05 to 0.55 ×"])
    browser.drag("[data-key=false] [data-low='0']")
    assert browser.each(NAMES) == ["c"]
    for state, names in {
        "object=mug": "b bad",
        "object=MU": "a b bad",
        "object=mug&iou=0.9..1": "b",
        "object=mug&iou=0..0.25": "",
        "missed=1..1": "b bad",
    }.items():
        browser.open(gallery, f"#sort=name&{state}")
        assert browser.each(NAMES) == names.split()
    browser.open(gallery, "#object=mug&sort=iou")
    assert browser.each(NAMES) == ["bad", "b"]
    assert browser.each("#frames [data-row]:not(.faded)", "node.dataset.row") == ["0", "0"]


@pytest.mark.parametrize("options", [{}, {"min_score": 0.3, "min_visible": 0.5, "cap": True}])
def test_the_gallery_agrees_with_evaluate(tmp_path, browser, options):
    truth, found = (
        [
            replace(one, objects=tuple(replace(obj, id=at + 1) for at, obj in enumerate(one.objects)))
            for one in side
        ]
        for side in table_sets(8)
    )
    write_set(tmp_path / "truth", truth)
    write_set(tmp_path / "found", found[:7])
    result = evaluate(tmp_path / "truth", tmp_path / "found", **options)
    page = write_gallery(tmp_path / "truth", predicted=tmp_path / "found", **options)
    browser.open(page)
    missed, false = np.sum(result.truth.match < 0), result.predictions.false.sum()
    assert min(missed, false, result.left_out) > 0
    totals = f"Mean IoU {result.mean_iou:.3f}; {missed} missed, {false} false, {result.left_out} hidden."
    assert totals in browser.each("#totals")[0]
    assert browser.each(NAMES) == [result.names[at] for at in [*worst_frames([result], 9), 7]]
    browser.open(page, f"#frame={result.names[3]}")
    shown = {row[0].split()[0]: row[1:3] for row in browser.each("#objects tbody tr", CELLS) if row[0]}
    for row in np.flatnonzero(result.truth.frame == 3):
        match, iou = result.truth.match[row], result.truth.iou[row]
        assert shown[f"{result.truth.index[row] + 1}"] == (
            [f"P{match + 1}", f"{iou:.2f}"] if iou else ["", "missed"]
        )
    sizes = np.append(result.truth.size, [np.cbrt(obj.size.prod()) for one in truth for obj in one.objects])
    bars = browser.each("[data-key=size] .bar", "[Number(node.dataset.low), Number(node.dataset.high)]")
    assert bars[0][0] <= 100 * sizes.min() < bars[0][1] and bars[-1][0] <= 100 * sizes.max() < bars[-1][1]


def test_where_nothing_is_labelled_no_prediction_is_false(tmp_path, browser):
    write_frame(tmp_path / "found/a.json", crowd(2))
    for kinds in (["left"], ["instances"]):
        save_sample(tmp_path / "set/a.json", replace(SAMPLE, frame=Frame(CAMERA)), kinds)
        browser.open(write_gallery(tmp_path / "set", predicted=tmp_path / "found"), "#frame=a")
        assert browser.each("#summary, #large .tag") == ["0 objects, 2 predicted", "P1", "P2"]
        write_frame(tmp_path / "set/b.json", crowd(1))  # From now on the set has labels.
    assert len(browser.each("#large .mask")) == 2


def test_a_small_set_is_all_drawn_a_large_one_at_its_worst_and_the_advice_draws_any_other(tmp_path, browser):
    home = tmp_path / f"{MARKUP} é"
    frame = save_sample(home / "-set/0.json", SAMPLE, ["disparity"])
    for index in range(SMALL_SET + 1):
        write_frame(home / f"-set/{index}.json", frame)
        objects = (replace(NEAR, score=0.9), replace(FAR, score=0.1 if index >= 153 else 0.9))
        write_frame(home / f"my found/{index}.json", Frame(CAMERA, objects))
    page = write_gallery(home / "-set", home / "page.html", predicted=home / "my found", min_score=0.5)
    browser.open(page, "#kind=normals")
    assert browser.each("#status") == ["48 of 201 frames are drawn"] and browser.each(NAMES)[0] == "153"
    browser.open(page, "#frame=9")
    totals, (command,) = browser.each("#totals"), browser.each("#note code")
    subprocess.run(command, shell=True, check=True, env=with_commands(), capture_output=True)
    for name in ("9", "153"):
        browser.open(page, f"#frame={name}")
        assert (
            browser.each("#totals") == totals
            and browser.each(".top canvas")
            and not browser.each("#note code")
        )
    (home / "-set/200.json").unlink()
    browser.open(write_gallery(home / "-set", page), "#kind=normals")
    assert browser.each("#status") == ["200 frames"]


def with_commands():
    return os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])}


def test_a_bookmark_means_the_same_when_the_set_has_grown(tmp_path, browser):
    for name, z in ("m", 1.0), ("n", 1.3), ("o", 1.31):
        write_frame(tmp_path / f"{name}.json", Frame(CAMERA, (box(1, z=z),)))
    browser.open(write_gallery(tmp_path))
    browser.drag("[data-key=distance] [data-low='1.3']")
    browser.click("#frames a")
    bookmark = browser.get("location.hash")
    for name, z in ("a", 9.0), ("b", 1.32), ("c", 1.305):
        write_frame(tmp_path / f"{name}.json", Frame(CAMERA, (box(1, z=z),)))
    browser.open(write_gallery(tmp_path), bookmark)
    assert browser.each("#filters, #name") == ["Distance 1.3 to 1.32 m ×", "n"]
    assert browser.each(NAMES) == ["c", "n", "o"]
    browser.open(tmp_path / "gallery.html", "#frame=gone")
    assert browser.errors() == ["This set has no frame named gone."]


def test_a_frame_opens_at_its_top_and_leaves_no_step_to_go_back(tmp_path, browser):
    for index in range(26):
        write_frame(tmp_path / f"{index}.json", crowd(60 if index < 3 else 1))
    browser.open(write_gallery(tmp_path))
    browser.click("#sort [value=object]")
    browser.click("#frames a")
    for leave in "#after", "#close":
        browser.click("#objects tbody tr:last-child th")
        assert browser.each("#objects", "node.scrollTop")[0] > 0
        with browser.moving():
            browser.click(leave)
        if leave == "#close":
            browser.click("#frames a:nth-child(3)")
        assert browser.each("#objects, #detail", "node.scrollTop") == [0, 0]
    browser.back()
    assert browser.each("#detail[open]") == []
    browser.click("#frames a:last-child")
    for button in "#after", "#close":
        with browser.moving():
            browser.click(button)
    assert browser.each(NAMES) == ["24", "25"]
    browser.back()
    assert browser.get("location.hash") == ""


def test_tooltips_have_units_and_size_is_the_same_on_both_pages(study, gallery, browser):
    browser.open(study)
    sizes = browser.each("#by-size figure:first-child text:last-of-type")
    for column, unit in (2, "mm"), (3, "mm"), (4, "°"):
        tips = browser.each(f"[id^=by-] figure:nth-child({column}) title")
        assert tips and all(re.search(rf"\d ?{unit} over .*\d (cm|m|%)$", tip) for tip in tips)
    assert "size 30 to 30 cm" in browser.each("#by-size title")[0]
    browser.open(gallery)
    assert browser.each("[data-key=size] text:last-of-type") == sizes
    assert browser.each("[data-key=size] [tabindex] title") == ["Size 30 to 30.2 cm: 7 objects"]


def test_one_frame_finds_its_prediction_in_a_folder(tmp_path, browser):
    for part, objects in ("000", 1), ("001", 2):
        write_frame(tmp_path / "set" / part / "a.json", crowd(3))
        write_frame(tmp_path / "found" / part / "a.json", crowd(objects))
    write_frame(tmp_path / "found/a.json", crowd(0))
    run = primitivepose(
        "view", tmp_path / "set/001/a.json", "--predicted", tmp_path / "found", "--out", tmp_path / "out"
    )
    assert run.returncode == 0, run.stderr
    browser.open(tmp_path / "out/gallery.html")
    assert browser.each("#frames figcaption span") == ["a", "1 missed, IoU 0.67"]


def test_frames_in_memory_have_a_gallery_too(tmp_path, browser):
    result = evaluate({MARKUP: crowd(2), "b": crowd(1)}, {MARKUP: crowd(1), "b": crowd(1)})
    browser.open(write_evaluation_page(tmp_path / "a.html", result))
    with browser.moving():
        browser.click("#worst a")
    assert browser.each("#name, #summary, #note") == [MARKUP, "1 missed, IoU 0.50", ""]
    assert browser.errors() == []
