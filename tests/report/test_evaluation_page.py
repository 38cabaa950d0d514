import base64
import re
from dataclasses import replace

import numpy as np
import pytest

from primitivepose.dataset.frame import Frame, write_frame
from primitivepose.dataset.images import decode_image
from primitivepose.dataset.storage import save_sample
from primitivepose.evaluation import compare, evaluate
from primitivepose.geometry.errors import UserError
from primitivepose.report.evaluation_page import worst_frames, write_evaluation_page
from primitivepose.report.plots import breakdowns, precision_line
from support.pages import HEIGHT, MARKUP, WIDTH
from support.run import two_cubes

SAMPLE = two_cubes()
CAMERA, CUBE = SAMPLE.frame.camera, SAMPLE.frame.objects[0]


def cube_at(x, z=1.0, **more):
    return Frame(CAMERA, (replace(CUBE, translation=np.array([x, 0, z]), **more),))


def test_several_methods_stand_side_by_side_in_a_page_without_scripts(tmp_path, browser):
    names = [MARKUP, "b", "c"]
    for at, name in enumerate(names):
        save_sample(tmp_path / MARKUP / f"{name}.json", replace(SAMPLE, frame=cube_at(0)), ["left"])
        write_frame(tmp_path / "good" / f"{name}.json", cube_at(0.01 * at, score=0.9))
    write_frame(tmp_path / "poor" / f"{MARKUP}.json", cube_at(0.1, score=0.5))
    methods = compare(tmp_path / MARKUP, {"good": tmp_path / "good", f"</title>{MARKUP}": tmp_path / "poor"})
    page = write_evaluation_page(tmp_path / "report.html", methods)
    browser.open(page)
    good, poor = methods.values()
    figures = browser.each("#headlines td:first-of-type", "node.innerText.split(/\\n+/)")
    assert figures[0] == [f"{good.mean_iou:.3f}", "{:.3f} to {:.3f}".format(*good.intervals["mean_iou"])]
    assert [figures[1][0], figures[2][0]] == ["0.167", f"{poor.mean_iou - good.mean_iou:+.3f}"]
    assert browser.each("#headlines tbody th")[:2] == list(methods)
    assert "No prediction file for 2 of 3 frames" in browser.each(".warning")[0]
    assert set(browser.each(".plots svg", "node.querySelectorAll('polyline').length")) == {2}
    assert browser.each("h3") == ["By size", "By distance", "By occlusion", "c", MARKUP, "b"]
    assert browser.each("#worst img", "node.naturalWidth") == [800] * 6
    assert sum("Table I" in title for title in browser.each("#tables b")) == 3
    assert all(
        address.startswith("data:") for address in browser.each("[src], link", "node.src || node.href")
    )
    assert (browser.each("script, marquee"), browser.errors()) == ([], [])


def test_truth_is_drawn_in_green_and_predictions_in_blue(tmp_path):
    page = write_evaluation_page(tmp_path / "a.html", evaluate(cube_at(-0.1, 1.5), cube_at(0.1, 1.5)))
    (jpeg,) = re.findall('jpeg;base64,([^"]+)', page.read_text(encoding="utf-8"))
    _, green, blue = np.moveaxis(decode_image(base64.b64decode(jpeg)).astype(int), 2, 0)
    assert np.nonzero(green > blue + 40)[1].mean() < 350 < 450 < np.nonzero(blue > green + 40)[1].mean()


@pytest.mark.parametrize("predicted", [Frame(CAMERA), cube_at(0, -1.0), cube_at(0)])
def test_one_frame_with_no_hit_or_a_perfect_one_gives_a_clean_page(tmp_path, predicted):
    page = write_evaluation_page(tmp_path / "a.html", evaluate(cube_at(0, occlusion=None), predicted))
    text = re.sub('base64,[^"]+', "", page.read_text(encoding="utf-8"))
    assert "By distance" in text and "By occlusion" not in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_the_worst_frames_are_those_of_false_boxes_and_plain_misses():
    false = Frame(
        CAMERA, tuple(replace(CUBE, id=at + 1, translation=np.array([0, 0, 1.0 + at])) for at in range(31))
    )
    pairs = {
        "nearly hidden": (cube_at(0, occlusion=0.85), Frame(CAMERA)),
        "hidden": (cube_at(0, occlusion=0.95), cube_at(0)),
        "missed": (cube_at(0, occlusion=0), Frame(CAMERA)),
        "30 false": (cube_at(0), false),
        "no objects": (Frame(CAMERA), replace(false, objects=false.objects[:2])),
        "poor": (cube_at(0, occlusion=0), cube_at(0.1)),
    }
    truth, one = ({name: pair[side] for name, pair in pairs.items()} for side in (0, 1))
    methods = {"one": one, "other": one | {"30 false": cube_at(0), "poor": false}}
    results = list(compare(truth | {"not predicted": cube_at(0)}, methods).values())
    assert results[0].frame_cost == pytest.approx([0.15, 0, 1, 30, 2, 0.25, np.nan], nan_ok=True)
    assert worst_frames(results[:1], 9) == [3, 4, 2, 5, 0, 1]
    assert worst_frames(results, 2) == [3, 5]


def test_a_method_that_drops_its_hard_boxes_has_the_same_errors_and_more_misses(tmp_path, browser):
    found = [cube_at(0.01)] * 3 + [cube_at(0.2)] * 4 + [cube_at(2)]
    methods = compare([cube_at(0)] * 8, {"all": found, "easy": found[:3] + [Frame(CAMERA)] * 5})
    browser.open(write_evaluation_page(tmp_path / "a.html", methods, gallery=False))
    cells = "[...node.querySelectorAll('td')].map((cell) => cell.textContent)"
    assert browser.each("#counts tbody tr", cells) == [["8", "7", "1", "1"], ["3", "3", "0", "5"]]
    assert browser.each("#shared tbody tr", cells) == [["10.0 / 10.0", "0.0 / 0.0", "0.0 / 0.0"]] * 2
    assert browser.each("#by-size figure:nth-child(2) title") == [
        f"{name}: Centre error 10 mm over 3 objects of size 30 to 30 cm" for name in methods
    ]
    assert not any("Errors" in title for title in browser.each("#tables b"))
    assert [path.name for path in tmp_path.iterdir()] == ["a.html"] and browser.each("#worst a") == []


def test_a_worst_frame_grows_on_the_screen_and_shrinks_again(tmp_path, browser):
    browser.open(write_evaluation_page(tmp_path / "a.html", evaluate([cube_at(0)] * 9, [cube_at(0.1)] * 9)))
    browser.click("nav a")
    before, image = browser.rectangles("#worst figure, #worst img"), "#worst figure:nth-child(3) img"
    browser.click(image)
    left, top, right, bottom = browser.rectangles(image)[0]
    assert (left, top, bottom) == (0, 0, HEIGHT) and WIDTH - 20 < right <= WIDTH
    assert browser.rectangles("#worst figure") == before[::2]
    browser.click(image)
    assert browser.rectangles("#worst figure, #worst img") == before


def test_long_folder_names_leave_the_figures_in_sight(tmp_path, browser):
    long = "a_long_name_" * 12
    for name in ("truth", "1", "2", "3"):
        write_frame(tmp_path / long / f"{name}{long}" / f"{long}.json", cube_at(0))
    truth, *others = (str(tmp_path / long / f"{name}{long}") for name in ("truth", "1", "2", "3"))
    page = write_evaluation_page(tmp_path / "a.html", compare(truth, {name: name for name in others}))
    browser.open(page)
    assert max(right for _, _, right, _ in browser.rectangles("td, a")) <= WIDTH
    assert max(browser.each("html, .scroll", "node.scrollWidth - node.clientWidth")) == 0
    assert browser.rectangles("#headlines")[0][3] < HEIGHT
    for state, tools in ("", "header *, #tools *"), (f"#frame={long}", "dialog > nav > *, #objects td"):
        browser.open(tmp_path / "a_files" / "2.html", state)
        _, _, right, bottom = np.max(browser.rectangles(tools), axis=0)
        assert right <= WIDTH and bottom < HEIGHT / 3


def test_the_area_under_each_curve_is_the_ap_and_errors_follow_their_cause():
    rng = np.random.default_rng(0)
    distances = np.linspace(1, 3, 80)
    predicted = [cube_at(0.05 * z, z, score=rng.random()) for z in distances]
    result = evaluate([cube_at(0, z) for z in distances], predicted)
    line = precision_line(*result.precision_recall(0.5)[:2])
    assert 0.2 < result.ap50 < 0.8
    assert np.diff(line.x) @ line.y[:-1] == pytest.approx(result.ap50)
    iou, centre, size, _ = (plot.lines[0] for plot in breakdowns({"one": result})["distance"])
    assert len(centre.x) == 8 and centre.y == pytest.approx(50 * centre.x)
    assert iou.y.mean() == pytest.approx(result.mean_iou) and size.y == pytest.approx(0)


def test_evaluations_of_different_truths_are_refused(tmp_path):
    methods = {str(n): evaluate([cube_at(0)] * n, [cube_at(0)] * n) for n in (1, 2)}
    with pytest.raises(UserError, match="one truth"):
        write_evaluation_page(tmp_path / "a.html", methods)


def test_a_truth_with_only_masks_gives_a_page_with_only_their_table(tmp_path):
    result = evaluate([replace(SAMPLE, frame=Frame(CAMERA))], [SAMPLE])
    text = write_evaluation_page(tmp_path / "a.html", result).read_text(encoding="utf-8")
    assert re.findall("<h2[^>]*>(.*)</h2>", text) == ["Tables"] and "Masks" in text
    assert not re.search(r"\b(nan|inf)\b", text)
