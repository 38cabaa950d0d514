"""A second run of `detect` into the same folder."""

import numpy as np
import pytest

from primitivepose.dataset.frame import Frame
from primitivepose.dataset.images import write_image
from primitivepose.dataset.sample import Sample
from primitivepose.dataset.storage import save_sample
from primitivepose.detector.detector import Detector
from primitivepose.detector.running import detect_files
from support.boxes import obj
from support.cameras import IDEAL, ideal_pair
from support.detect import Probe

DEPTH = np.full((IDEAL.height, IDEAL.width), 0.8, np.float32)


@pytest.fixture
def detector(tmp_path, monkeypatch):
    """Has run on two depth frames and a pair. In place of the network it gives one box, and counts."""
    monkeypatch.chdir(tmp_path)
    left, right = ideal_pair()
    save_sample("in/0.json", Sample(Frame(IDEAL), left, depth=DEPTH))
    save_sample("in/1.json", Sample(Frame(IDEAL), depth=DEPTH))
    save_sample("in/2.json", Sample(Frame(IDEAL), left, right))
    detector = Detector(matcher="sgbm", device="cpu")
    detector.calls = []
    found = Sample(Frame(IDEAL, (obj(score=0.5),)), instances=np.ones(DEPTH.shape, np.uint16))
    monkeypatch.setattr(detector.model, "detect", lambda *_: detector.calls.append(1) or found)
    assert redone(detector) == 3
    return detector


def redone(detector, **options):
    detector.calls.clear()
    report = detect_files("in", out="out", detector=detector, **options)
    assert (len(report.written), report.boxes, report.reused) == (3, 3, 3 - len(detector.calls))
    return len(detector.calls)


def test_only_what_is_missing_is_detected_and_it_comes_out_the_same(detector, tmp_path):
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert redone(detector) == 0
    (tmp_path / "out/1.json").unlink()
    (tmp_path / "out/2.overlay.jpg").unlink()
    assert redone(detector) == 2
    assert {path: path.read_bytes() for path in (tmp_path / "out").iterdir()} == before


def test_a_changed_input_is_detected_again(detector):
    save_sample("in/1.json", Sample(Frame(IDEAL), depth=DEPTH + 0.001))
    assert redone(detector) == 1
    for image in "in/0_left.jpg", "in/2_left.jpg":
        write_image(image, ideal_pair()[0] // 2)
        assert redone(detector) == 1


def test_other_settings_or_weights_detect_again(detector):
    detector.threshold = 0.4
    assert redone(detector) == 3
    next(detector.model.parameters()).mul_(2)
    assert redone(detector) == 3
    detector.matcher.fingerprint = "other weights"
    assert redone(detector) == 1
    assert redone(detector, overlay=False) == 3
    assert redone(detector, overlay=False, workspace=[-9, -9, -9, 9, 9, 9]) == 3


def test_the_results_of_a_subclass_are_never_taken_up(detector):
    probe = Probe()
    assert [detect_files("in", out="out", detector=probe).reused for _ in range(2)] == [0, 0]
