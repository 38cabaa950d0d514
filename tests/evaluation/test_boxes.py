import itertools
from dataclasses import replace

import numpy as np
import pytest

from primitivepose import convert, open_frames
from primitivepose.evaluation import compare, evaluate
from primitivepose.evaluation.boxes.precision import Ranking
from primitivepose.evaluation.tables import tables
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.iou import iou_matrix
from primitivepose.geometry.transforms import axis_rotation
from support import exchange
from support.boxes import PERMUTATIONS, frame_of, obj, renamed, table_frames, table_sets


def naive_ap(entries, boxes):
    """From (score, hit) of every prediction."""
    cuts = sorted({score for score, _ in entries}, reverse=True)
    kept = [[hit for score, hit in entries if score >= cut] for cut in cuts]
    recall, precision = [0] + [sum(hits) / boxes for hits in kept], [np.mean(hits) for hits in kept]
    return sum((recall[k + 1] - recall[k]) * max(precision[k:]) for k in range(len(cuts)))


def test_the_headlines_are_those_of_trying_every_assignment():
    rng = np.random.default_rng(0)
    truth, found = zip(*(table_frames(rng, 4) for _ in range(20)), strict=True)
    ious, entries = [], {0.25: [], 0.5: [], 0.75: []}
    for true, frame in zip(truth, found, strict=True):
        matrix = iou_matrix(true.objects, frame.objects, [one.symmetry for one in true.objects])
        padded = np.pad(matrix, ((0, 0), (0, max(0, 4 - len(frame.objects)))))
        ious += max(
            (list(padded[range(4), js]) for js in itertools.permutations(range(padded.shape[1]), 4)), key=sum
        )
        for threshold, listed in entries.items():
            free = matrix.copy()
            for j in np.argsort([-one.score for one in frame.objects]):
                listed.append((frame.objects[j].score, free[:, j].max() >= threshold))
                free[free[:, j].argmax()] *= not listed[-1][1]
    result = evaluate(truth, found, min_visible=0)
    recalls = [np.mean(np.array(ious) >= threshold) for threshold in entries]
    expected = [np.mean(ious), *recalls, *(naive_ap(listed, 80) for listed in entries.values())]
    assert list(result.headlines.values()) == pytest.approx(expected)
    assert (result.mean_iou, result.recall50, result.ap25) == pytest.approx(np.take(expected, [0, 2, 4]))


def test_ap_with_tied_scores_and_repeated_frames_is_the_naive_one():
    rng = np.random.default_rng(1)
    score, frame, hit = rng.integers(8, size=60) / 8, rng.integers(10, size=60), rng.random(60) < 0.6
    weights = rng.integers(3, size=10)
    entries = [(score[k], hit[k]) for k in range(60) for _ in range(weights[frame[k]])]
    ranking = Ranking(score, frame, hit[:, None], np.zeros((60, 1), bool))
    assert ranking.areas(weights) == pytest.approx([naive_ap(entries, 1)])


def test_one_prediction_cannot_serve_two_boxes_and_the_total_decides():
    assert sorted(evaluate(frame_of(obj(), obj()), frame_of(obj())).truth.iou) == pytest.approx([0, 1])
    result = evaluate(frame_of(obj(0), obj(0.06)), frame_of(obj(0.025), obj(-0.04)))
    assert result.truth.match.tolist() == [1, 0]


def test_a_duplicate_or_a_false_alarm_lowers_ap_only_if_it_outranks_a_hit():
    truth = frame_of(obj(0), obj(1))
    for extra in (obj(0.001), obj(2)):
        for score, ap in ((0.1, 1), (0.8, 5 / 6)):
            result = evaluate(
                truth, frame_of(obj(0, score=0.9), obj(1, score=0.5), replace(extra, score=score))
            )
            assert (result.mean_iou, result.ap50) == pytest.approx((1, ap))
    assert (
        pytest.approx(np.array([[0.5, 1, 0.9], [0.5, 0.5, 0.8], [1, 2 / 3, 0.5]]))
        == np.array(result.precision_recall(0.5)).T
    )


def test_a_box_of_exactly_half_the_volume_counts_at_one_half():
    rotations = [axis_rotation(0, angle) @ axis_rotation(2, 1) for angle in range(20)]
    truth, found = (
        [frame_of(obj(size=(x, 0.2, 0.3), rotation=rotation)) for rotation in rotations] for x in (0.2, 0.1)
    )
    assert evaluate(truth, found).recall50 == 1


def test_the_cap_and_the_least_score_drop_the_weakest():
    found = frame_of(obj(score=0.1), *(obj(x, score=0.5) for x in (1, 2, 3, 4)))
    truth, four = frame_of(obj()), frame_of(*found.objects[:4])
    assert evaluate(truth, found).mean_iou == pytest.approx(1)
    assert evaluate(truth, found, cap=True).mean_iou == evaluate(truth, found, min_score=0.2).mean_iou == 0
    assert evaluate(truth, four, cap=True).truth.match.tolist() == [0]


def test_errors_are_measured_under_the_nearest_naming_of_the_axes():
    off = obj(0.003, 0.004, size=(0.103, 0.2, 0.294), rotation=axis_rotation(1, np.radians(3)))
    result = evaluate(
        [frame_of(obj())] * 24, [frame_of(renamed(off, permutation)) for permutation in PERMUTATIONS]
    )
    assert result.truth.centre_error == pytest.approx(0.005)
    assert result.truth.size_error == pytest.approx(0.003)
    assert result.errors["rotation"] == pytest.approx({"mean": 3, "median": 3})


def test_a_set_scores_the_same_in_one_batch_as_in_several():
    truth, found = table_sets(3)
    once, often = evaluate(truth, found), evaluate(truth * 90, found * 90)
    assert often.headlines == pytest.approx(once.headlines)
    assert often.frame_iou[-3:] == pytest.approx(once.frame_iou)
    assert often.instances.ap == pytest.approx(once.instances.ap)
    assert 0 < once.instances.ap < 1


def test_the_interval_is_over_frames_not_boxes():
    truth = frame_of(*(obj(x) for x in range(5)))
    result = evaluate([truth] * 100, [truth, frame_of()] * 50)
    for key in ("mean_iou", "recall50", "ap50"):
        assert result.intervals[key] == pytest.approx((0.5 - 0.098, 0.5 + 0.098), abs=0.015)
    assert np.isnan(evaluate(truth, truth).intervals["mean_iou"]).all()


def test_a_small_steady_gain_is_told_from_none_though_the_intervals_overlap():
    truth, shifts = [frame_of(obj())] * 30, np.linspace(0.01, 0.09, 30)
    methods = {name: [frame_of(obj(x - less)) for x in shifts] for name, less in (("old", 0), ("new", 0.001))}
    old, new = compare(truth, methods).values()
    gain, (low, high) = new.gain_over(old)["mean_iou"]
    assert new.intervals["mean_iou"][0] < old.mean_iou
    assert 0 < low < gain < high
    with pytest.raises(UserError, match="different frames"):
        new.gain_over(evaluate(truth[:2], truth[:2]))


def test_empty_frames_on_either_side_are_scored():
    result = evaluate(
        [frame_of(), frame_of(obj()), frame_of(obj())], [frame_of(obj(score=1))] * 2 + [frame_of()]
    )
    assert (result.mean_iou, result.ap50) == pytest.approx((0.5, 0.25))
    assert set(evaluate([frame_of(obj())] * 2, [frame_of()] * 2).headlines.values()) == {0}


@pytest.mark.parametrize("form", ["frames", "bop"])
def test_exact_boxes_round_what_shows_score_perfectly_however_their_axes_are_named(tmp_path, form):
    rng = np.random.default_rng(0)
    frames = open_frames(exchange.write_set(tmp_path / "frames", 2))
    if form == "bop":
        convert(frames.root, tmp_path / "bop", "bop")
        frames = open_frames(tmp_path / "bop")
    mug, ball = obj(shape="mesh"), obj(1, shape="mesh", symmetry="sphere", size=(0.1, 0.101, 0.102))
    hidden = obj(2, occlusion=1.0), obj(3, truncation=1.0), obj(4, occlusion=0.4, truncation=0.85)
    truth = [*frames.values(), frame_of(mug, ball, *hidden)]
    found = []
    for frame in truth:
        shown = [
            one for one in frame.objects if (1 - (one.occlusion or 0)) * (1 - (one.truncation or 0)) >= 0.1
        ]
        boxes = [obj(*one.translation, one.size, rotation=one.rotation, score=1) for one in shown]
        found.append(
            frame_of(*(renamed(box, rng.choice(PERMUTATIONS)) for box in boxes), camera=frame.camera)
        )
    result = evaluate(truth, found)
    assert [*result.headlines.values(), result.instances.ap] == pytest.approx([1] * 8)
    assert result.table_one["all"].iou[0] == pytest.approx(1)
    assert result.errors["rotation"]["mean"] == pytest.approx(0, abs=1e-4)
    assert result.left_out >= 3
    assert f"{result.left_out} true objects under 10 % visible" in result.notes[0]


def test_finding_a_hidden_object_once_is_no_mistake():
    truth, hidden = frame_of(obj(0), obj(1, occlusion=0.95)), obj(1, score=0.9)
    assert [evaluate(truth, frame_of(obj(0, score=0.5), *[hidden] * n)).ap50 for n in (0, 1, 2)] == [
        1,
        1,
        0.5,
    ]


def test_dropping_a_hard_box_does_not_make_a_methods_errors_look_smaller():
    truth = [frame_of(obj(0), obj(1, id=2))]
    easy, hard = obj(0.002, score=1), obj(1.02, id=2, score=1)
    results = compare(truth, {"both": [frame_of(easy, hard)], "timid": [frame_of(easy)]})
    (table,) = (table for table in tables(results) if table.title.startswith("Errors"))
    assert [row[1:] for row in table.rows[:3]] == [["2", "1"], ["1", "1"], ["2.0 / 2.0"] * 2]
