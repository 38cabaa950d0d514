import json
import os
import re
import shutil
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from primitivepose.dataset.draw import PREDICTED_COLOUR, TRUTH_COLOUR
from primitivepose.dataset.files import read_text
from primitivepose.dataset.frame import Frame, frame_to_json, read_frame, write_frame
from primitivepose.dataset.storage import save_sample
from primitivepose.dataset.verify import verify_folder
from primitivepose.geometry.drawing.outlines import outline
from primitivepose.geometry.errors import UserError
from primitivepose.report.gallery import chunks, drawing, labels
from primitivepose.report.gallery.images import KINDS, frame_images
from primitivepose.report.gallery.index import make_histograms
from primitivepose.report.gallery.page import write_gallery
from primitivepose.report.legend import COLOURS
from primitivepose.stereo.representations import read_representation
from support.pages import MARKUP
from support.run import primitivepose, two_cubes

SAMPLE = two_cubes(doffs=3.0)
CAMERA, CUBE = SAMPLE.frame.camera, SAMPLE.frame.objects[0]
NAMES = "#frames figcaption span:first-child"


def loaded_parts(browser):
    return browser.get("window.eval('[...parts.keys()]')")


def images(path):
    return {kind: (image, note) for kind, image, note in frame_images(path, read_frame(path))}


def test_a_drawn_frame_shows_every_image_with_its_boxes_and_any_other_its_views(tmp_path, browser):
    for index in range(3):
        save_sample(tmp_path / "set" / f"{index}.json", SAMPLE)
    browser.open(write_gallery(tmp_path / "set", tmp_path / "far" / "away.html", draw=1, start=1))
    assert browser.each(NAMES) == ["0", "1", "2"]
    browser.click("#frames a")
    assert browser.each("#tabs button") == ["Left", "Right", "From above", "From the side"]
    assert browser.each("#note code")[0].endswith("--start 0")
    with browser.moving():
        browser.type("#close", "ArrowRight")
    for kind in KINDS:
        browser.click(f"#tabs [value={kind}]")
        assert browser.each("#large img", "[node.alt, node.naturalWidth]") == [[f"1, {kind}", 96]]
        assert len(browser.each("#large .front")) == 2
    assert browser.each("#objects tbody tr:first-child > *")[:2] == ["1 cube", "30.0 × 30.0 × 30.0"]
    with browser.moving():
        browser.type("#close", "Escape")
    browser.click("option[value=normals]")
    assert browser.each(NAMES) == ["1"]
    assert browser.errors() == []


def test_the_browser_draws_each_outline_where_the_camera_sees_it(tmp_path, browser):
    rng, shapes = np.random.default_rng(0), ["cuboid", "cylinder", "sphere"] * 2
    objects = tuple(
        replace(CUBE, id=at + 1, shape=shapes[at], rotation=rotation, size=rng.uniform(0.05, 0.5, 3))
        for at, rotation in enumerate(Rotation.random(6, random_state=0).as_matrix())
    )
    save_sample(tmp_path / "a.json", replace(SAMPLE, frame=Frame(CAMERA, objects)))
    page = write_gallery(tmp_path)
    for view, camera, shift in ("left", CAMERA, 0), ("right", CAMERA.right_eye(), CAMERA.baseline):
        browser.open(page, f"#frame=a&view={view}")
        for row, obj in enumerate(objects):
            paths = browser.each(f"#large [data-row='{row}'] :is(.front, .back)", "node.getAttribute('d')")
            drawn = np.array(re.findall(r"-?[\d.]+", " ".join(paths)), float).reshape(-1, 2)
            eye = np.array([shift, 0, 0])
            expected = camera.project(outline(obj, eye).reshape(-1, 3) - eye)
            if obj.shape == "sphere":  # Its ring may start anywhere.
                assert [*drawn.min(0), *drawn.max(0)] == pytest.approx(
                    [*expected.min(0), *expected.max(0)], abs=0.1
                )
            else:
                gaps = np.linalg.norm(drawn[:, None] - expected, axis=2)
                assert len(drawn) == len(expected) and max(gaps.min(0).max(), gaps.min(1).max()) < 0.1


def test_a_large_set_opens_on_one_part_and_reaches_every_frame(tmp_path, browser):
    n, rare = 16 * chunks.FRAMES_PER_CHUNK + 1, (7, 2500)
    usual, far = (replace(CUBE, translation=np.array([0, 0, z])) for z in (1.0, 9.0))
    texts = [frame_to_json(Frame(CAMERA, objects)) for objects in ((usual,), (replace(usual, id=2), far))]
    for index in range(n):
        (tmp_path / f"{index}.json").write_text(texts[index in rare])
    page = write_gallery(tmp_path, draw=0, workers=2)
    assert page.stat().st_size < 100_000
    browser.open(page)
    assert len(loaded_parts(browser)) == 1
    assert browser.each(NAMES) == [str(index) for index in range(24)]
    bars = "[data-key=distance] .bar[tabindex]"
    assert browser.each(bars, "Number(node.dataset.count)") == [n, 2]
    browser.drag(f"{bars}[data-low='9']")
    assert browser.each(NAMES) == ["7", "2500"]
    browser.click("#filters button")
    browser.click("#next")
    assert browser.each(NAMES)[0] == "24"
    browser.type("#find", "3999")
    assert browser.each(NAMES) == ["3999"]
    browser.open(page, "#page=99999")
    assert browser.each(NAMES)[-1] == str(n - 1)
    assert browser.errors() == []


def test_names_stay_text_and_their_images_load(tmp_path, browser):
    folder, guesses = tmp_path / f"{MARKUP} set", tmp_path / f"{MARKUP} guesses"
    names = sorted([MARKUP, "Küche 箱 #1?%20\\", "javascript:alert(1)"], key=str.casefold)
    frame = Frame(CAMERA, (replace(CUBE, name=f"</script>{MARKUP}"),))
    for name in names:
        save_sample(folder / f"{name}.json", replace(SAMPLE, frame=frame))
        write_frame(guesses / f"{name}.json", frame)
    save_sample(folder / os.fsdecode(b"z\xe9") / "a.json", SAMPLE)
    browser.open(write_gallery(folder, tmp_path / f"{MARKUP}#.html", predicted=guesses, draw=0), "#sort=name")
    assert browser.each("h1") == [folder.name]
    assert browser.each(NAMES, "node.textContent") == [*names, "z\\udce9/a"]
    assert browser.each("#frames img", "node.naturalWidth") == [96] * 4
    browser.click("#frames a")
    assert browser.each("#objects tbody th") == [f"1 </script>{MARKUP}"]
    assert browser.each("#suggestions option", "node.value") == [f"</script>{MARKUP}", "cube"]
    assert browser.each("#method")[0].endswith(guesses.name[-39:])
    assert (browser.each("marquee"), browser.errors()) == ([], [])


def test_truth_is_green_predictions_are_blue_and_faults_are_named(tmp_path, browser):
    for name in "abcd":
        save_sample(tmp_path / "truth" / f"{name}.json", SAMPLE)
    write_frame(tmp_path / "found" / "a.json", Frame(CAMERA, (replace(CUBE, score=0.75),)))
    (tmp_path / "truth" / "c.json").write_text('{"format": "primitivepose/1", "camera": {')
    (tmp_path / "truth" / "d_left.jpg").unlink()
    faults = []
    page = write_gallery(tmp_path / "truth", predicted=tmp_path / "found", on_fault=faults.append)
    browser.open(page)
    strokes = browser.each("#frames a:first-child .front", "getComputedStyle(node).stroke")
    assert sorted(strokes) == sorted(
        f"rgb{one}" for one in (TRUTH_COLOUR, COLOURS["missed"], PREDICTED_COLOUR)
    )
    summaries = browser.each("#frames figcaption span:last-child")
    assert summaries[:3] == ["1 missed, IoU 0.50", "2 objects, no prediction file", "damaged"]
    damaged, lost = browser.each("#frames .panel p")
    assert "c.json is not valid JSON" in damaged and "d_left.jpg" in lost and faults == [damaged]
    browser.click("#tools [name=truth]")
    assert sum(browser.each("#frames [data-side]", "getComputedStyle(node).display !== 'none'")) == 1
    browser.click("a.warning")
    assert browser.each(NAMES) == ["c"]
    shutil.rmtree(page.with_name("gallery_files"))
    browser.open(page)
    assert "is missing" in browser.each("#trouble")[0]


def test_a_bar_counts_exactly_the_values_that_the_page_finds_in_its_range():
    rng, unknown = np.random.default_rng(1), np.full(1, np.nan)
    for _ in range(60):
        n = rng.integers(2, 200)
        distance = rng.lognormal(rng.uniform(-3, 3), rng.choice([0, 0.01, 2]), n).astype(np.float32)
        distance[0] = np.nan
        measures = {
            "iou": rng.random(n).round(1).astype(np.float32),
            "missed": rng.integers(0, rng.integers(1, 90), n).astype(float),
            "distance": distance,
            "elevation": rng.uniform(-90, 90, n),
        }
        histograms = make_histograms(defaultdict(lambda: unknown, measures))
        assert [one.key for one in histograms] == list(measures)
        for one in histograms:
            values = np.append(one.column.values, np.nan)[one.column.codes]
            assert values == pytest.approx(measures[one.key], rel=1.1e-3, abs=1.1e-5, nan_ok=True)
            within = [
                (values >= low) & (values <= high if one.integer else values < high)
                for low, high, _ in one.bars
            ]
            assert [bar.total for bar in one.bars] == np.sum(within, axis=1).tolist()
            assert np.array_equal(np.sum(within, axis=0), np.isfinite(values))
        tenths = np.bincount(np.minimum(np.rint(measures["iou"] * 20), 19).astype(int), minlength=20)
        assert [bar.total for bar in histograms[0].bars] == tenths.tolist()


def test_the_medians_are_those_of_the_frame_however_it_was_saved(tmp_path):
    looking_down = np.eye(4)
    looking_down[:3, :3] = Rotation.from_euler("x", 90 + 35, degrees=True).as_matrix()
    obj = replace(CUBE, size=np.array([0.1, 0.4, 0.2]), translation=np.array([0, 0.9, 1.2]), occlusion=0.25)
    plain = frame_to_json(Frame(CAMERA, (obj,), looking_down))
    sparse = json.loads(plain) | {"files": None}
    del sparse["objects"][0]["name"]
    for text in plain, "\ufeff" + plain.replace("\n", "\r\n"), json.dumps(sparse):
        (tmp_path / "a.json").write_text(text, encoding="utf-8")
        medians = re.findall("median ([^<]+)", write_gallery(tmp_path).read_text(encoding="utf-8"))
        assert medians == ["20 cm", "1.5 m", "25 %", "35°", "1"]


def test_the_error_and_the_normals_are_the_frames_own(tmp_path):
    wrong = SAMPLE.disparity + 3 * (SAMPLE.instances == 2)
    save_sample(tmp_path / "a.json", replace(SAMPLE, disparity=wrong))
    found = images(tmp_path / "a.json")
    error, note = found["error"]
    assert error[SAMPLE.instances == 1].max() < 30 and error[SAMPLE.instances == 2, 0].min() > 200
    assert f"{(SAMPLE.instances == 2).sum() / (SAMPLE.instances > 0).sum():.1%} over 2 px" in note
    for kind in ("normals", "scaled-normals"):
        assert np.array_equal(found[kind][0], read_representation(tmp_path / "a.json", kind))
    single = Frame(replace(CAMERA, baseline=None, doffs=0.0))
    save_sample(tmp_path / "b.json", replace(SAMPLE, frame=single), ["depth"])
    assert list(images(tmp_path / "b.json")) == ["depth", "normals"]


def test_a_second_run_reads_only_what_changed_and_clears_only_its_own_files(tmp_path, monkeypatch):
    for index in range(chunks.FRAMES_PER_CHUNK + 1):
        write_frame(tmp_path / f"{index}.json", SAMPLE.frame)
    parts = write_gallery(tmp_path, draw=0).with_name("gallery_files")
    (parts / "notes.js").write_text("mine")
    read = []
    write_frame(tmp_path / f"{index}.json", Frame(CAMERA, (CUBE,)))
    monkeypatch.setattr(labels, "read_text", lambda path: read.append(Path(path).stem) or read_text(path))
    assert f"{2 * index + 1} objects" in write_gallery(tmp_path, draw=0).read_text(encoding="utf-8")
    assert read == [str(index)]
    assert len(list(parts.glob("*.npz"))) == 2 and (parts / "notes.js").exists()


def test_a_frame_is_drawn_again_only_if_one_of_its_files_changed(tmp_path, monkeypatch):
    for name in "ab":
        save_sample(tmp_path / f"{name}.json", SAMPLE)
    parts, drawn = write_gallery(tmp_path).with_name("gallery_files"), []
    before = sorted(parts.glob("*.jpg"))
    monkeypatch.setattr(
        drawing, "frame_images", lambda path, frame: drawn.append(path.stem) or frame_images(path, frame)
    )
    write_gallery(tmp_path)
    assert drawn == []
    shutil.copy(tmp_path / "a_left.jpg", tmp_path / "b_left.jpg")
    write_gallery(tmp_path)
    assert drawn == ["b"]
    before[0].unlink()
    write_gallery(tmp_path)
    assert sorted(parts.glob("*.jpg")) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draw": -1}, "`draw=` is -1"),
        ({"min_score": 0.5}, "`min_score=` is for predictions"),
        ({"predicted": ".", "min_visible": 2}, "`min_visible=` is 2"),
        ({"start": 1}, "`start=` is 1"),
        ({"out": "a.json"}, "html"),
        ({"out": "a.json/b.html"}, "cannot write to a.json"),
        ({"predicted": "elsewhere"}, "elsewhere holds no frame named like .* a.json"),
        ({"predicted": "nowhere"}, "there is no file or folder nowhere"),
    ],
)
def test_a_bad_option_is_named(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    write_frame("a.json", SAMPLE.frame)
    (tmp_path / "elsewhere").mkdir()
    with pytest.raises(UserError, match=message):
        write_gallery(".", **options)


def test_the_command_makes_both_or_the_one_that_out_names(tmp_path):
    folder, out = tmp_path / "set", tmp_path / "out"
    save_sample(folder / "a.json", SAMPLE)
    both = primitivepose("view", folder)
    assert both.stdout == f"{folder / 'contact_sheet.jpg'}\n"
    assert (folder / "gallery.html").as_uri() in both.stderr and (folder / "gallery.html").exists()
    verdict = verify_folder(folder)
    assert (verdict.frames, verdict.problems) == (1, [])
    (folder / "a_depth.png").write_bytes((folder / "a_depth.png").read_bytes()[:99])
    page = primitivepose("view", folder, "--out", out / "b.html")
    assert page.stdout == f"{out / 'b.html'}\n" and "a_depth.png is cut short" in page.stderr
    primitivepose("view", folder, "--out", out / "c.png", "--predicted", folder)
    assert sorted(path.name for path in out.iterdir()) == ["b.html", "b_files", "c.png"]
    assert (
        ".html, .jpg, .png, .glb, .blend or .rrd"
        in primitivepose("view", folder, "--out", out / "d.pdf").stderr
    )
