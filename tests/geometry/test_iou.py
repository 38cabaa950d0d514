import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from primitivepose.geometry import iou_kernels
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.iou import box_iou, iou_matrix, may_meet, pack, pack_arrays, sliding_iou, unpack
from primitivepose.geometry.shapes import Box
from primitivepose.geometry.transforms import axis_rotation
from support.boxes import KINDS, box_pair, box_pairs, scipy_iou, turn

CUBE = Box(size=np.ones(3), translation=np.array([0.0, 0.0, 10.0]))
TOLERANCES = (0, 0.04, 0.08, 0.12, 0.16, 0.2)


@pytest.mark.parametrize("kind", KINDS)
def test_the_iou_is_that_of_scipys_half_space_intersection(kind):
    rng = np.random.default_rng(1)
    a, b = zip(*(box_pair(rng, kind) for _ in range(60)), strict=True)
    expected = list(map(scipy_iou, a, b))
    assert box_iou(a, b) == pytest.approx(expected, abs=1e-8)
    assert box_iou(b, a) == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize(
    ("other", "expected"),
    [
        (CUBE, 1),
        (CUBE.moved(np.eye(3), np.array([0.5, 0, 0])), 1 / 3),
        (CUBE.moved(np.eye(3), np.array([1.0, 0, 0])), 0),
        (CUBE.moved(np.eye(3), np.ones(3)), 0),
        (replace(CUBE, size=np.full(3, 0.5)), 1 / 8),
        (replace(CUBE, size=np.array([1, 1, 1e-9])), 1e-9),
        (replace(CUBE, rotation=axis_rotation(2, np.pi / 4)), 2**-0.5),
    ],
)
def test_boxes_whose_iou_is_known(other, expected):
    assert box_iou(CUBE, other) == pytest.approx(expected, rel=1e-6, abs=0)


def test_the_interpreted_and_the_compiled_kernel_agree():
    a, b = (pack(boxes) for boxes in box_pairs(100))
    interpreted = np.empty(100)
    iou_kernels.fixed_ious(a, b, [0.0] * iou_kernels.SCRATCH, interpreted)
    assert box_iou(np.tile(a, (60, 1)), np.tile(b, (60, 1)))[:100] == pytest.approx(interpreted, abs=1e-12)


def test_a_few_pairs_do_not_load_numba():
    code = (
        "import sys; import numpy as np; from primitivepose.geometry.iou import iou_matrix, pack_arrays;"
        "boxes = pack_arrays(np.eye(3), np.zeros((20, 3)), np.ones(3));"
        "print(iou_matrix(boxes, boxes).sum(), 'numba' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["400.0", "False"]


def test_a_rounded_rotation_still_gives_one_for_the_same_thin_box():
    box = Box(size=np.array([0.3, 0.2, 1e-4]), rotation=turn(np.random.default_rng(0), 2).round(3))
    assert box_iou(box, box) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("round_", [True, False])
def test_a_revolution_box_is_spun_at_least_as_well_as_by_trying_every_half_degree(round_):
    a, b = (pack(boxes) for boxes in box_pairs(200, seed=2))
    if round_:
        a[:, 13] = a[:, 12]
    rotation, centre, size = unpack(a[:, None])
    spins = np.array([axis_rotation(2, angle) for angle in np.linspace(0, np.pi, 361)])
    tried = box_iou(pack_arrays(rotation @ spins, centre, size), b[:, None]).max(axis=1)
    gain = box_iou(a, b, "revolution") - tried
    assert gain.min() > -2e-4
    assert gain.max() < 0.03


def test_each_box_moves_as_its_own_symmetry_allows():
    spun, tipped = (replace(CUBE, rotation=axis_rotation(axis, np.pi / 4)) for axis in (2, 0))
    matrix = iou_matrix([CUBE] * 4, [spun, tipped], ["none", "box", "revolution", "sphere"])
    low = 2**-0.5
    assert matrix == pytest.approx(np.array([[low, low], [low, low], [1, low], [1, 1]]))


@pytest.mark.parametrize(("symmetry", "slack"), [("none", 1e-4), ("sphere", 1e-4), ("revolution", 0.01)])
def test_sliding_is_at_least_as_good_as_trying_many_depths(symmetry, slack):
    a, b = (pack(boxes) for boxes in box_pairs(50, seed=3))
    b[:, 9:12] *= np.linspace(0.75, 1.25, 50)[:, None]
    shifts = np.linspace(-0.2, 0.2, 81)
    slid = np.repeat(a[:, None], len(shifts), axis=1)
    slid[..., 9:12] *= 1 + shifts[:, None]
    tried = box_iou(slid, b[:, None], symmetry)
    best = np.column_stack([tried[:, abs(shifts) < limit + 1e-9].max(axis=1) for limit in TOLERANCES])
    found = sliding_iou(a, b, TOLERANCES, symmetry)
    assert found[:, 0] == pytest.approx(best[:, 0], abs=1e-9)
    assert (found - best).min() > -slack
    assert np.percentile(found - best, 80) < 0.002
    assert may_meet(a, b, 0.2)[found[:, -1] > 0].all()


def test_a_box_a_tenth_too_far_fits_from_that_tolerance_on():
    far = replace(CUBE, translation=CUBE.translation * 1.1)
    assert sliding_iou(CUBE, far, TOLERANCES) == pytest.approx([0, 0.4 / 1.6, 0.8 / 1.2, 1, 1, 1])


def test_the_matrix_holds_every_pair_and_may_be_empty():
    a, b = box_pairs(20)
    assert iou_matrix(a, b) == pytest.approx(box_iou(pack(a)[:, None], b))
    assert (iou_matrix([], b).shape, iou_matrix(a, [], "revolution").shape) == ((0, 20), (20, 0))


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("rotation", np.eye(3) * 2),
        ("rotation", -np.eye(3)),
        ("rotation", np.full((3, 3), np.nan)),
        ("translation", np.array([0, np.nan, 0])),
        ("translation", np.zeros(2)),
        ("size", np.array([1, 0, 1])),
    ],
)
def test_what_is_not_a_box_is_refused_by_its_field(field, value):
    with pytest.raises(UserError, match=f"`{field}`"):
        box_iou([CUBE, replace(CUBE, **{field: value})], CUBE)
