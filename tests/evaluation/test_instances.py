import json
from dataclasses import replace

import numpy as np
import pytest

from primitivepose.evaluation.instances import InstanceMatches, Outcome, match_instances
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.poses import PoseSpace
from primitivepose.geometry.poses.groups import CUBE, SIDES
from primitivepose.geometry.shapes import Primitive
from support.poses import SIZE, cylinder_mesh, lathe, nudges, obj, plain_curve, pose, random_poses, turn

CONE = lathe([(0, -0.1), (0.05, -0.1), (0, 0.1)], 12)
NUT = PoseSpace.of_mesh(cylinder_mesh(0.1, 0.05, 6) + 0.01, [turn("z", 60)]).to_dict()
KINDS = [
    obj(),
    obj(size=(0.2, 0.1, 0.2)),
    obj(size=[0.15] * 3),
    obj("cylinder", (0.1, 0.1, 0.2)),
    obj("sphere", [0.2] * 3),
    obj("mesh", (0.1, 0.1, 0.2), triangles=CONE, symmetry="revolution"),
    obj("mesh", triangles=CONE @ turn("x", 30)),
    obj("mesh", extra={"pose_space": NUT}),
    obj("composite", parts=(Primitive(shape="cylinder", size=np.array([0.1, 0.1, 0.2]), taper=0.3),)),
]


def _at(x, **fields):
    return obj(at=pose(None, (x, 0, 0)), **fields)


def _crowded_scenes(seed, count):
    """Instances so close that predictions compete for them, with tied scores and empty frames."""
    rng, scenes = np.random.default_rng(seed), []
    for _ in range(count):
        camera, kinds = random_poses(rng, 1)[0], rng.choice(len(KINDS), 2)
        truth = [
            replace(KINDS[rng.choice(kinds)].transformed(camera @ nudge), occlusion=rng.choice([0, 0.5, 0.8]))
            for nudge in nudges(rng, 5, 0.05, 0.012)[: rng.integers(6)]
        ]
        twins = [pose(rng.choice(CUBE) if rng.random() < 0.3 else None) for _ in range(9)]
        guesses = (camera @ nudges(rng, 9, 0.05, 0.012) @ twins)[: rng.integers(10)]
        scenes.append((truth, [obj("mesh", at=at, score=rng.integers(12) / 4 - 1) for at in guesses]))
    return scenes


def test_the_worked_example_of_the_authors_code_is_reproduced():
    truth = [_at(x, occlusion=hidden) for x, hidden in ((0, 0), (1, 0.5), (2, 0.8), (3, 0.1))]
    results = ((0.02, 0.9), (2.01, 0.8), (5, 0.7), (0.01, 0.6), (1.03, 0.5), (2.02, 0.4))
    matches = match_instances([(truth, [_at(x, score=score) for x, score in reversed(results)])])
    scores = matches.scores()
    np.testing.assert_allclose(scores.curve.precision, [1, 1, 1, 1 / 2, 1 / 3, 1 / 2, 2 / 5])
    np.testing.assert_allclose(scores.curve.recall, np.array([0, 1, 1, 1, 1, 2, 2]) / 3)
    assert (scores.ap, scores.ap1, scores.ap3) == pytest.approx((0.5, 1, 1 / 3))
    assert (scores.best_f1, scores.recall_at_99, scores.recall_at_50) == pytest.approx((4 / 7, 1 / 3, 2 / 3))
    outcomes = ["DUPLICATE", "IGNORED", "FALSE_POSITIVE", "TRUE_POSITIVE", "TRUE_POSITIVE", "DUPLICATE"]
    assert [Outcome(code).name for code in matches.outcome[::-1]] == outcomes
    np.testing.assert_allclose(matches.distance[::-1], [0.02, 0.01, np.inf, 0.01, 0.03, 0.02])
    written = json.loads(json.dumps(scores.to_dict()))
    assert [written[key] for key in ("instances", "false_positives", "duplicates", "ignored")] == [3, 3, 2, 1]


@pytest.mark.parametrize("limit", [None, 1, 3])
def test_the_curves_are_those_of_matching_afresh_at_every_cut(limit):
    scenes = _crowded_scenes(0, 80)
    matches = match_instances(scenes)
    assert np.bincount(matches.outcome).min() > 10
    curve = matches.curve(limit)
    plain = plain_curve(scenes, curve.scores, limit)
    np.testing.assert_allclose(np.c_[curve.precision, curve.recall], plain.mean(axis=0), atol=1e-12)
    if limit is None:
        frame_ap = (plain[..., 0] * np.diff(plain[..., 1], prepend=0)).sum(axis=1)
        np.testing.assert_allclose(matches.scores().frame_ap, frame_ap, atol=1e-12)


@pytest.mark.parametrize("kind", KINDS)
def test_a_match_is_measured_in_the_instances_own_pose_space(kind):
    rng = np.random.default_rng(1)
    pairs = list(zip(random_poses(rng, 40), random_poses(rng, 40), strict=True))
    matches = match_instances([([kind.transformed(a)], [obj("mesh", at=b)]) for a, b in pairs], threshold=9)
    np.testing.assert_allclose(matches.distance, PoseSpace.of(kind).distance(*zip(*pairs, strict=True)))


@pytest.mark.parametrize("kind", KINDS)
def test_a_predicted_box_is_right_under_every_naming_of_its_axes(kind):
    boxes = [obj(size=1.05 * kind.size[sides], at=pose(g)) for g, sides in zip(CUBE, SIDES, strict=True)]
    assert match_instances([([kind], [box]) for box in boxes]).distance.max() < 1e-8


def test_a_quarter_turn_is_wrong_unless_the_sides_are_nearly_equal():
    def distance(size):
        rotated = obj(size=size, at=pose(turn("z", 90)))
        return match_instances([([obj(size=size)], [rotated])], threshold=1).distance[0]

    assert distance(SIZE) == pytest.approx(0.11742180)
    assert distance((0.1, 0.109, 0.3)) < 1e-9 < 0.05 < distance((0.1, 0.111, 0.3))


def test_an_upside_down_cone_is_wrong_but_a_cylinder_names_no_end():
    cone, flip = KINDS[5], pose(turn("x", 180))
    guesses = [cone.transformed(flip), obj("cylinder", cone.size, flip)]
    outcomes = match_instances([([cone], [guess]) for guess in guesses]).outcome
    assert outcomes.tolist() == [Outcome.FALSE_POSITIVE, Outcome.TRUE_POSITIVE]


def test_a_pose_of_another_model_is_wrong():
    nut = replace(KINDS[7], name="nut")
    outcomes = match_instances([([nut], [replace(nut, name="bolt")]), ([nut], [nut])]).outcome
    assert outcomes.tolist() == [Outcome.FALSE_POSITIVE, Outcome.TRUE_POSITIVE]


def test_frames_count_equally_in_ap_and_instances_in_pooled_ap():
    scores = match_instances([([_at(0)], [_at(0)]), ([_at(0), _at(1), _at(2)], [])]).scores()
    assert (scores.ap, scores.mean_ap, scores.pooled_ap) == (0.5, 0.5, 0.25)


def test_weighting_frames_is_repeating_them_and_batches_join_up():
    scenes = _crowded_scenes(2, 30)
    weights = np.random.default_rng(3).integers(25, size=(2, 30))
    joined = InstanceMatches.concatenate(match_instances(part) for part in (scenes[:7], [], scenes[7:]))
    repeated = [match_instances(scenes[i] for i in np.repeat(range(30), row)).scores().ap3 for row in weights]
    assert joined.average_precision(weights, limit=3) == pytest.approx(repeated)


def test_the_truth_scores_exactly_one():
    truth = [_at(x) for x in range(7)]
    scores = match_instances([(truth, truth)] * 300).scores()
    assert {scores.ap, scores.ap1, scores.ap3, scores.best_f1, scores.recall_at_99} == {1}


def test_no_frames_and_no_predictions_score_zero():
    assert match_instances([]).scores().ap == match_instances([([_at(0)], [])]).scores().ap == 0


def test_a_score_that_is_not_a_number_is_refused():
    with pytest.raises(UserError, match=r"`score`.*finite"):
        match_instances([([_at(0)], [_at(0, score=float("nan"))])])
