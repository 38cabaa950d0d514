import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from primitivepose.geometry.checks import STORED_SLACK, check_rotations, finite_array, is_rotation
from primitivepose.geometry.errors import UserError


def test_the_rotation_check_is_the_same_for_one_matrix_and_for_many():
    rng = np.random.default_rng(0)
    matrices = Rotation.random(300, random_state=0).as_matrix() + rng.normal(0, 0.006, (300, 3, 3))
    matrices[::7] *= -1
    error = np.abs(matrices @ matrices.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2))
    expected = ((error <= 0.02) & (np.linalg.det(matrices) > 0)).tolist()
    assert 50 < sum(expected) < 250
    assert is_rotation(matrices.reshape(-1, 9).T).tolist() == expected
    assert [is_rotation(matrix.ravel().tolist()) for matrix in matrices] == expected


def test_a_rotation_written_with_three_decimals_passes_and_a_scaled_one_does_not():
    check_rotations(Rotation.random(300, random_state=0).as_matrix().round(3), "R", STORED_SLACK)
    with pytest.raises(UserError, match="`R` is scaled"):
        check_rotations(1.004 * np.eye(3), "R", STORED_SLACK)


@pytest.mark.parametrize(
    ("value", "shape", "result"),
    [([[1, 2], [3, 4]], 4, (4,)), ([], (..., 3), (0, 3)), ([[1, 2, 3]], (..., 3), (1, 3)), ("2", (), ())],
)
def test_numbers_come_in_the_shape_asked_for(value, shape, result):
    assert finite_array(value, "x", shape).shape == result


@pytest.mark.parametrize("value", [None, "a", 1, [1, 2], [1, 2, np.inf], [1, [2], 3], np.eye(2), [10**400]])
def test_what_is_not_three_numbers_is_refused_in_one_line(value):
    for shape in (3, (3,), (..., 3)):
        with pytest.raises(UserError, match=r"^`x` is [^\n]*$"):
            finite_array(value, "x", shape)
