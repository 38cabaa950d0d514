from dataclasses import replace

import numpy as np
import pytest

from primitivepose.geometry.iou import box_iou
from primitivepose.geometry.poses.groups import CUBE, SIDES
from primitivepose.geometry.shapes import Primitive
from primitivepose.geometry.transforms import axis_rotation
from primitivepose.tracking.scene import SceneTracker
from support.walks import BALL, BOX, CAN, looking, view

AZIMUTHS = range(0, 40, 5)


def fused(obj, detect, images=True):
    tracker = SceneTracker()
    for azimuth in AZIMUTHS:
        sample = view(looking(azimuth), [obj], [detect(obj)])
        tracker.step(sample if images else replace(sample, left=None))
    (result,) = tracker.objects()
    return result


def jittered(rng, growth=0.0):
    def detect(obj):
        size = obj.size + growth + rng.normal(0, 0.002)
        return replace(obj, size=size, translation=obj.translation + rng.normal(0, 0.002, 3))

    return detect


def test_noise_outliers_and_the_order_of_the_axes_average_out():
    rng, wrong = np.random.default_rng(0), iter([False, True, False, False, True, False, False, False])

    def detect(obj):
        obj, order = jittered(rng)(obj), rng.integers(len(CUBE))
        if next(wrong):
            obj = replace(obj, size=obj.size * (0.6, 1, 1), rotation=axis_rotation(2, 0.9))
        return replace(obj, rotation=obj.rotation @ CUBE[order], size=obj.size[SIDES[order]])

    assert box_iou(BOX, fused(BOX, detect, images=False)) > 0.92


@pytest.mark.parametrize("obj", [BOX, CAN, BALL], ids=lambda obj: obj.shape)
def test_an_error_that_every_detection_shares_is_measured_away_in_the_images(obj):
    averaged, measured = (
        box_iou(obj, fused(obj, jittered(np.random.default_rng(0), 0.006), images), obj.symmetry)
        for images in (False, True)
    )
    assert averaged < 0.85 and measured > 0.93


def test_a_ball_that_was_taken_for_a_cube_becomes_a_ball():
    detect = jittered(np.random.default_rng(0), -0.004)
    result = fused(BALL, lambda obj: replace(detect(obj), shape="cuboid", symmetry="box"))
    assert result.shape == "sphere" and result.size == pytest.approx(BALL.size, abs=0.003)


def test_the_box_of_an_irregular_object_is_not_drawn_in_to_its_edges():
    ends = [np.array(signs) * (BOX.size - 0.04) / 2 for signs in ((1, 1, 1), (-1, -1, -1), (1, -1, -1))]
    parts = tuple(Primitive(shape="sphere", size=np.full(3, 0.04), translation=end) for end in ends)
    toy = replace(BOX, shape="composite", parts=parts)
    assert box_iou(BOX, fused(toy, lambda _: BOX)) == pytest.approx(1)
