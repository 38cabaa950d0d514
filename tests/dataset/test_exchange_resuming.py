"""A conversion that is stopped, and run again."""

import os
import shutil

import numpy as np
import pytest

from primitivepose.dataset.exchange.convert import convert
from primitivepose.dataset.exchange.jobs import journal, writing
from primitivepose.dataset.images import write_image
from primitivepose.geometry.errors import UserError
from support.exchange import write_set


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stop_after_two(done, total):
    if done == 2:
        raise KeyboardInterrupt


@pytest.fixture
def frames(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "SECONDS", 0)
    return write_set(tmp_path / "in", 4)


@pytest.fixture
def finish(frames, tmp_path, monkeypatch):
    """Runs the conversion again, holds it to an unbroken one, and gives the frames that it worked on."""

    def run(to, **options):
        convert(frames, tmp_path / "unbroken", to, **options)
        worked, instances = set(), writing.Item.instances
        monkeypatch.setattr(writing.Item, "instances", lambda item: worked.add(item.name) or instances(item))
        convert(frames, tmp_path / "out", to, **options)
        assert contents(tmp_path / "out") == contents(tmp_path / "unbroken")
        assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "out", "unbroken"]
        return sorted(int(name[4:]) for name in worked)

    return run


def interrupt(frames, to, **options):
    with pytest.raises(KeyboardInterrupt):
        convert(frames, frames.with_name("out"), to, on_progress=stop_after_two, **options)
    assert not frames.with_name("out").exists()
    return next(frames.parent.glob(".out.converting/journal-*"))


@pytest.mark.parametrize("to", ["bop", "coco", "sileane"])
def test_the_same_call_goes_on_and_writes_the_same_files(frames, finish, to, caplog):
    options = {"split": "test", "models_per_part": 9} if to == "bop" else {}
    interrupt(frames, to, **options)
    assert "the same command goes on" in caplog.text
    assert finish(to, **options) == [2, 3]


def test_workers_go_on_too(frames, finish):
    interrupt(frames, "coco")
    finish("coco", workers=2)


def test_a_line_that_was_cut_short_counts_for_nothing(frames, finish):
    noted = interrupt(frames, "sileane")
    noted.write_bytes(noted.read_bytes()[:-3])
    assert finish("sileane") == [1, 2, 3]


def test_the_last_minute_before_the_machine_went_down_is_done_again(frames, finish):
    os.utime(interrupt(frames, "coco"), (0, 0))
    assert finish("coco") == [0, 1, 2, 3]


def test_a_frame_whose_image_has_changed_is_converted_again(frames, finish):
    interrupt(frames, "bop")
    write_image(frames / "000/000000_left.jpg", np.zeros((96, 160, 3), np.uint8))
    assert finish("bop") == [0, 2, 3]


def test_it_goes_on_once_a_damaged_image_is_repaired(frames, finish):
    image = frames / "000/000003_left.jpg"
    whole = image.read_bytes()
    image.write_bytes(whole[:2000])
    with pytest.raises(UserError, match="cut short"):
        convert(frames, frames.with_name("out"), "bop")
    image.write_bytes(whole)
    assert finish("bop") == [3]


@pytest.mark.parametrize("change", ["option", "labels"])
def test_other_options_or_labels_start_from_the_beginning(frames, finish, change):
    interrupt(frames, "bop")
    if change == "labels":
        shutil.copy(frames / "000/000000.json", frames / "000/000003.json")
    assert finish("bop", split="val" if change == "option" else "train") == [0, 1, 2, 3]
