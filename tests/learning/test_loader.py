from itertools import islice

import numpy as np
import pytest

from primitivepose.geometry.errors import UserError
from primitivepose.learning.loader import load_steps


def up_to_six(step):
    if step > 6:
        raise UserError("one line")
    return {"step": np.array([step])}


@pytest.mark.parametrize("workers", [0, 2])
def test_steps_come_in_order_and_a_mistake_keeps_its_message(workers):
    steps = load_steps(up_to_six, 3, workers)
    assert [data["step"].item() for data in islice(steps, 4)] == [3, 4, 5, 6]
    with pytest.raises(UserError, match=r"^one line$"):
        next(steps)
