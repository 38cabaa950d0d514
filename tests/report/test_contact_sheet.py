from dataclasses import replace

import numpy as np
import pytest

from primitivepose.dataset.draw import PREDICTED_COLOUR, TRUTH_COLOUR, object_colour
from primitivepose.dataset.frame import read_frame, write_frame
from primitivepose.dataset.images import read_image
from primitivepose.dataset.storage import save_sample
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.visibility import trace_instances
from primitivepose.report.contact_sheet import write_contact_sheet
from primitivepose.report.listing import list_frames
from primitivepose.report.panels import frame_panels
from support.run import primitivepose, two_cubes

SAMPLE = two_cubes(192, 128)


def panels(path):
    found = frame_panels(path, read_frame(path), (192, 128))
    return [caption for caption, _ in found], [np.asarray(image) for _, image in found]


@pytest.mark.parametrize("kinds", [None, []])
def test_exactly_the_hidden_part_is_hatched_with_or_without_images(tmp_path, kinds):
    save_sample(tmp_path / "a.json", SAMPLE, kinds)
    _, (_, _, occlusion) = panels(tmp_path / "a.json")
    hidden = (trace_instances(SAMPLE.frame.camera, SAMPLE.frame.objects[1:])[1] == 2) & (
        SAMPLE.instances == 1
    )
    hatched = (occlusion == object_colour(2)).all(axis=2)
    assert hatched[hidden].mean() > 0.25
    assert hatched[~hidden].sum() < 0.05 * hatched.sum()


def test_near_is_red_for_disparity_and_for_depth(tmp_path):
    for kind in ("disparity", "depth"):
        save_sample(tmp_path / "a.json", SAMPLE, ["left", kind])
        captions, (boxes, distance, _) = panels(tmp_path / "a.json")
        assert captions[1].startswith(kind)
        assert np.median(distance[SAMPLE.instances == 1], axis=0).argmax() == 0
        assert np.median(distance[SAMPLE.instances == 2], axis=0).argmax() != 0
        assert np.ptp(boxes, axis=2).max() > 100  # The photo is grey, and the boxes are not.


def test_a_lost_image_is_named_in_its_caption(tmp_path):
    save_sample(tmp_path / "a.json", SAMPLE)
    (tmp_path / "a_left.jpg").unlink()
    assert panels(tmp_path / "a.json")[0][0] == "2 objects (a_left.jpg is missing or damaged)"


def test_frames_are_spread_over_the_folder_or_taken_in_a_row(tmp_path):
    paths = [tmp_path / f"{'Küche ' * index}{index}.json" for index in range(5)]
    paths.sort(key=lambda path: len(path.name))
    for index, path in enumerate(paths):
        camera = SAMPLE.frame.camera.resized(100, 60 + 40 * index)
        write_frame(path, replace(SAMPLE.frame, camera=camera))
    for start, shown in ((None, paths[::2]), (3, paths[3:])):
        out = write_contact_sheet(tmp_path, tmp_path / "sheet.png", n=3, start=start, width=160)
        alone = write_contact_sheet(
            replace(list_frames(tmp_path), paths=shown), tmp_path / "alone.png", width=160
        )
        assert np.array_equal(read_image(out), read_image(alone))


def test_predictions_are_drawn_in_blue_beside_the_truth_in_green(tmp_path):
    shifted = [obj.moved(np.eye(3), np.array([0.03, 0.03, 0])) for obj in SAMPLE.frame.objects]
    for name in "ab":
        save_sample(tmp_path / "truth" / "0" / f"{name}.json", SAMPLE)
    found = tmp_path / "found" / "0" / "a.json"
    write_frame(found, replace(SAMPLE.frame, objects=tuple(replace(one, score=0.5) for one in shifted)))

    def colours(truth, predicted, rows):
        sheet = read_image(write_contact_sheet(truth, tmp_path / "sheet.png", predicted=predicted, width=192))
        cells = [cell for row in np.array_split(sheet, rows) for cell in np.array_split(row, 3, axis=1)]
        inks = {"green": TRUTH_COLOUR, "blue": PREDICTED_COLOUR}
        return [" ".join(name for name in inks if (cell == inks[name]).all(axis=2).any()) for cell in cells]

    predicted, missing = ["green", "blue", "green blue"], ["green", "", "green"]
    assert colours(tmp_path / "truth", tmp_path / "found", 2) == predicted + missing
    assert colours(tmp_path / "truth" / "0" / "b.json", found, 1) == predicted


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n": 0}, "`n=` is 0"),
        ({"start": 1}, "`start=` is 1"),
        ({"width": 5}, "`width=` is 5"),
        ({"out": "a"}, "jpg"),
    ],
)
def test_a_bad_option_is_named(tmp_path, options, message):
    write_frame(tmp_path / "a.json", SAMPLE.frame)
    with pytest.raises(UserError, match=message):
        write_contact_sheet(tmp_path, **options)


def test_the_command_prints_the_sheets_path(tmp_path):
    assert "no frame file" in primitivepose("view", tmp_path).stderr
    save_sample(tmp_path / "a.json", SAMPLE)
    assert read_image(primitivepose("view", tmp_path).stdout.strip()).shape[1] > 3 * 640


def test_predictions_inside_the_set_are_not_listed_as_its_frames_and_wrong_paths_are_named(tmp_path):
    for name in ("a.json", "found/a.json"):
        write_frame(tmp_path / name, SAMPLE.frame)
    assert list_frames(tmp_path, tmp_path / "found").paths == [tmp_path / "a.json"]
    with pytest.raises(UserError, match="no file or folder"):
        list_frames(tmp_path, tmp_path / "absent")
    (tmp_path / "photo.png").touch()
    with pytest.raises(UserError, match="is no frame file"):
        list_frames(tmp_path / "photo.png")
