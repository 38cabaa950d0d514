"""A frame's `stamp`, `scene` and `support`."""

import json

import numpy as np
import pytest

from primitivepose.dataset.frame import Frame, frame_from_dict, frame_to_dict, frame_to_json
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.errors import UserError
from primitivepose.geometry.support import Support
from primitivepose.geometry.transforms import orbit, transform_points


def test_they_survive_a_round_trip():
    pose = orbit((0.1, 0.2, 0), 0.8, 0.3, 0.7, 2.0)
    frame = Frame(ZED2, stamp=1700000000.123456, scene="walk", support=Support.of(pose))
    again = frame_from_dict(json.loads(frame_to_json(frame)))
    assert (again.stamp, again.scene, again.extra) == (frame.stamp, "walk", {})
    points = transform_points(pose, np.array([[1.0, 2, 0], [0, 0, 0.3]]))
    np.testing.assert_allclose(again.support.heights(points), [0, 0.3], atol=1e-8)


def test_a_users_own_keys_of_those_names_are_kept():
    own = {"stamp": "Monday", "scene": {"room": 2}, "support": "table"}
    data = frame_to_dict(Frame(ZED2)) | own
    assert frame_from_dict(data).extra == own and frame_to_dict(frame_from_dict(data)) == data


def test_a_normal_that_is_no_unit_vector_is_refused():
    with pytest.raises(UserError, match="length of 1"):
        frame_from_dict(frame_to_dict(Frame(ZED2)) | {"support": {"normal": [0, 0, 2], "distance": 1}})
