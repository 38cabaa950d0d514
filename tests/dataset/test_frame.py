import copy
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitivepose.dataset.frame import frame_from_dict, frame_to_dict, read_frame, write_frame
from primitivepose.geometry.errors import UserError

BOX = {"rotation": [[0, -1, 0], [1, 0, 0], [0, 0, 1]], "translation": [0.1, 0, 1], "size": [0.1, 0.1, 0.2]}
STORED = {
    "format": "primitivepose/1",
    "camera": {
        "width": 64,
        "height": 48,
        "fx": 50,
        "fy": 51,
        "cx": 31.5,
        "cy": 20,
        "baseline": 0.12,
        "doffs": 2,
    },
    "world_to_camera": np.eye(4).tolist(),
    "files": {"left": "café.jpg", "depth": "d.png"},
    "depth_scale": 0.0002,
    "mine": {"kept": [1, 2]},
    "objects": [
        {
            "id": 3,
            "name": 'Tasse "groß"',
            "shape": "composite",
            "symmetry": "revolution",
            "bbox": [1, 2, 30, 40.5],
            "occlusion": 0.25,
            "truncation": 0,
            "score": 0.9,
            "parts": [{"shape": "cylinder", "taper": 0.5, "bore": 0.8, **BOX}],
            "colour": "red",
            **BOX,
        }
    ],
}


def test_a_frame_is_written_back_as_it_was_read_with_unknown_keys_kept(tmp_path):
    write_frame(tmp_path / "new" / "a.json", frame_from_dict(STORED))
    assert json.loads((tmp_path / "new" / "a.json").read_text(encoding="utf-8")) == STORED
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["a.json"]


def test_a_byte_order_mark_and_windows_line_ends_change_nothing(tmp_path):
    text = json.dumps(STORED, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / "a.json").write_bytes(text.encode("utf-8-sig"))
    assert frame_to_dict(read_frame(tmp_path / "a.json")) == STORED


def test_other_peoples_frames_are_read(shared):
    frames = [read_frame(path) for path in (shared / "real" / "boxes").glob("*.json")]
    assert sum(len(frame.objects) for frame in frames) == 34


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": [0.1, 0, 0.1]}, "object 3: `size`.*above zero"),
        ({"rotation": np.diag([1, 1, -1]).tolist()}, "mirrored"),
        ({"translation": [0, float("nan"), 1]}, "`translation`"),
        ({"shape": "cube"}, "use one of cuboid"),
        ({"id": 1.5}, "an integer"),
    ],
)
def test_a_faulty_object_is_refused_by_file_and_key(tmp_path, change, message):
    (tmp_path / "a.json").write_text(json.dumps(STORED | {"objects": [STORED["objects"][0] | change]}))
    with pytest.raises(UserError, match=f"a.json: .*{message}"):
        read_frame(tmp_path / "a.json")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": "primitivepose/2"}, "this version reads"),
        ({"objects": STORED["objects"] * 2}, "same `id`"),
    ],
)
def test_a_faulty_frame_is_refused(change, message):
    with pytest.raises(UserError, match=message):
        frame_from_dict(STORED | change)


@given(st.data(), st.sampled_from([None, "x", -1, [], [[1]], {}, {"a": 1}, 1e400, True]))
def test_any_wrong_value_is_either_read_or_refused_in_one_line(data, junk):
    stored = copy.deepcopy(STORED)
    holder = data.draw(
        st.sampled_from([stored, stored["camera"], stored["objects"][0], stored["objects"][0]["parts"][0]])
    )
    holder[data.draw(st.sampled_from(sorted(holder)))] = junk
    try:
        outcome = frame_to_dict(frame_from_dict(stored))["format"]
    except UserError as error:
        outcome = str(error)
    assert len(outcome.splitlines()) == 1
