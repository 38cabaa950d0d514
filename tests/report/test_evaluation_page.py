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
from support.pages import MARKUP
from support.run import two_cubes

SAMPLE = two_cubes()
CAMERA, CUBE = SAMPLE.frame.camera, SAMPLE.frame.objects[0]


def cube_at(x, z=1.0, **more):
    return Frame(CAMERA, (replace(CUBE, translation=np.array([x, 0, z]), **more),))


def test_several_methods_stand_side_by_side_in_a_page_that_needs_nothing_else(tmp_path, browser):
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
        address.startswith("data:") for address in browser.each("[src], [href]", "node.src || node.href")
    )
    assert (browser.each("script, marquee"), browser.errors()) == ([], [])


def test_truth_is_drawn_in_green_and_predictions_in_blue(tmp_path):
    page = write_evaluation_page(tmp_path / "a.html", evaluate(cube_at(-0.3, 1.5), cube_at(0.3, 1.5)))
    (jpeg,) = re.findall('jpeg;base64,([^"]+)', page.read_text(encoding="utf-8"))
    _, green, blue = np.moveaxis(decode_image(base64.b64decode(jpeg)).astype(int), 2, 0)
    assert np.nonzero(green > blue + 40)[1].max() < 400 < np.nonzero(blue > green + 40)[1].min()


@pytest.mark.parametrize("predicted", [Frame(CAMERA), cube_at(0, -1.0), cube_at(0)])
def test_one_frame_with_no_hit_or_a_perfect_one_gives_a_clean_page(tmp_path, predicted):
    page = write_evaluation_page(tmp_path / "a.html", evaluate(cube_at(0, occlusion=None), predicted))
    text = re.sub('base64,[^"]+', "", page.read_text(encoding="utf-8"))
    assert "By distance" in text and "By occlusion" not in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_the_worst_frames_are_those_with_objects_and_a_prediction_file():
    truth = dict(zip("abcde", [cube_at(0)] * 4 + [Frame(CAMERA)], strict=True))
    one = {"a": cube_at(0.1), "b": cube_at(0.2), "c": cube_at(0), "e": cube_at(0)}
    results = list(compare(truth, {"one": one, "other": one | {"c": cube_at(0.25)}}).values())
    assert worst_frames(results[:1], 9) == [1, 0, 2]
    assert worst_frames(results, 2) == [1, 2]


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
    assert re.findall("<h2>(.*)</h2>", text) == ["Tables"] and "Masks" in text
    assert not re.search(r"\b(nan|inf)\b", text)
