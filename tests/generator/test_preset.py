import pickle
import re
from pathlib import Path

import pytest

from primitivepose.generator.layout.catalogue import KINDS
from primitivepose.generator.preset import PRESETS, Preset, load_preset
from primitivepose.geometry.errors import UserError

MANUAL = Path(__file__).resolve().parents[2] / "docs/scenes.md"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "mine.yaml").write_bytes(text.encode())
        return load_preset(tmp_path / "mine.yaml")

    return load


def test_eight_presets_ship_and_only_the_pile_needs_blender():
    presets = {name: load_preset(name) for name in PRESETS}
    assert {name: (preset.engine, preset.needs_blender) for name, preset in presets.items()} == {
        "cell": ("workbench", False),
        "desk": ("workbench", False),
        "household": ("workbench", False),
        "paper": ("eevee", False),
        "pile": ("workbench", True),
        "shelf": ("workbench", False),
        "tabletop": ("workbench", False),
        "tote": ("workbench", False),
    }


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_survives_json_and_pickle(name, load):
    preset = load_preset(name)
    assert load(preset.model_dump_json()) == preset == pickle.loads(pickle.dumps(preset))


def test_a_file_changes_only_the_keys_that_it_names(load):
    mine = load(
        "extends: household\nobjects:\n  count: 010\n  kinds: [mug, bowl]\nsensor: {exposure: 1e-1}\n"
    )
    expected = load_preset("household").model_dump()
    expected["objects"] |= {"count": (10, 10), "kinds": {"mug": 1, "bowl": 1}}
    expected["sensor"]["exposure"] = 0.1
    assert mine.model_dump() == expected


def test_null_switches_a_setting_off(load):
    assert not load("extends: pile\npile: null").needs_blender
    assert load("extends: paper\nview: {max_disparity: null}").view.max_disparity is None


def test_windows_line_ends_and_the_order_of_weights_change_nothing(load):
    plain = load("extends: paper\nobjects:\n  kinds: {cuboid: 1, sphere: 2}\n")
    saved = load("\ufeffextends: paper\r\nobjects:\r\n  kinds: {sphere: 2, mug: 0, cuboid: 1}\r\n")
    assert saved.model_dump_json() == plain.model_dump_json()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("objects:\n  cuont: 3", "line 3.*`cuont` is unknown"),
        ("count: 3", "`count` is unknown"),
        ("objects: {count: [9, 3]}", r"reversed; write \[3, 9\]"),
        ("objects: {count: 2.5}", "integer"),
        ("objects: {count: 5000}", r"within \[0, 100\]"),
        ("objects: {size: [40, 300]}", "metres"),
        ("objects: {size: [0,04, 0,3]}", "point for decimals"),
        ("objects: {size: [nan, 1]}", "finite"),
        ("objects: {kinds: {teapot: 1}}", "no 'teapot'; use cuboid"),
        ("objects: {kinds: {mug: 0}}", "above zero"),
        ("objects: {count: 60, size: 0.5}", "do not fit on a table"),
        ("objects: {count: 3}\nobjects: {size: 0.1}", "given twice"),
        ("view: {nearest: 2}", "needs a `view.distance`"),
        ("room: {kind: ground, furniture: 2}", "no furniture"),
        ("pile: {models: 1}\nobjects: {arrangement: stacked}", "takes no `objects.arrangement`"),
        ("objects: {arrangement: packed}", "start with `extends: cell`"),
        ("view: {elevation: 0}", "start with `extends: cell`"),
        ("tote: {}\nshelf: {}", "either a `tote` or a `shelf`"),
        ("tote: {length: 600}", "metres"),
        ("tote: {supports: steps}", "no 'steps'; use table"),
        ("room: {table: 1}\nshelf: {}", "its own support"),
        ("camera: {name: kinect}", "use zed2"),
        ("engine: povray", "workbench"),
    ],
)
def test_a_mistake_is_refused_in_one_line(load, text, message):
    with pytest.raises(UserError, match=f"(?s)mine.yaml.*{message}") as refusal:
        load(f"extends: tabletop\n{text}\n")
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("objects: {count: 3}", "start with `extends: tabletop`"),
        ("extends: kitchen", "one of cell, desk, household"),
    ],
)
def test_a_file_must_be_complete_or_extend_a_shipped_preset(load, text, message):
    with pytest.raises(UserError, match=message):
        load(text)


def test_an_unknown_name_lists_the_presets():
    with pytest.raises(UserError, match="household, paper, pile, shelf, tabletop"):
        load_preset("table")


def test_the_manual_names_every_key_and_kind_and_its_example_loads(load):
    manual, presets = MANUAL.read_text(encoding="utf-8"), [load_preset(name).model_dump() for name in PRESETS]
    sections = [name for name in Preset.model_fields if name != "engine"]
    keys = {f"{name}.{key}" for preset in presets for name in sections for key in preset[name] or ()}
    assert [word for word in [*keys, *KINDS] if f"`{word}`" not in manual] == []
    assert load(re.search("```yaml(.*?)```", manual, re.DOTALL)[1]).objects.kinds.keys() == {"mug", "bottle"}
