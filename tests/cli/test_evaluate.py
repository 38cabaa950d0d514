import json

import numpy as np
import pytest
from typer.testing import CliRunner

from primitivepose.cli.main import build_app
from primitivepose.dataset.images import write_scaled
from primitivepose.evaluation import evaluate
from support.boxes import table_sets, write_set


def run(*words):
    return CliRunner().invoke(build_app("evaluate"), ["evaluate", *words])


@pytest.fixture(autouse=True)
def sets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    truth, found = table_sets(4)
    for name, frames in (("truth", truth), ("found", found[:3]), ("[red]ideal", truth)):
        write_set(tmp_path / name, frames)


def test_the_table_and_the_json_hold_the_figures_of_the_python_function(tmp_path):
    out = run("truth", "found", "--json", "new/figures.json").stdout
    data, expected = json.loads((tmp_path / "new/figures.json").read_text()), evaluate("truth", "found")
    assert [data[key] for key in ("mean_iou", "recall25", "recall50")] == [*expected.headlines.values()][:3]
    assert data["table_one"]["small"]["iou"]["8"] == expected.table_one["small"].iou[8]
    assert data["instances"]["ap3"] == expected.instances.ap3
    assert (data["missing_frames"], data["stereo"]) == (["000003"], None)
    assert data["settings"] == vars(expected.settings)
    assert "{:.3f} [{:.3f}, {:.3f}]".format(expected.mean_iou, *expected.intervals["mean_iou"]) in out
    assert "No prediction file for 1 of 4 frames" in out


def test_several_methods_stand_side_by_side_with_their_gain_over_the_first(tmp_path):
    out = run("truth", "found", "[red]ideal", "--json", "figures.json", "--html", "page.html").stdout
    data = json.loads((tmp_path / "figures.json").read_text())
    ideal = data["methods"]["[red]ideal"]
    assert ideal["gain"]["mean_iou"]["value"] == pytest.approx(1 - data["mean_iou"])
    assert out.splitlines()[1].split() == ["found", "[red]ideal"]
    assert "Gain over found" in out
    assert "[red]ideal" in (tmp_path / "page.html").read_text("utf-8")


def test_figures_that_do_not_exist_are_null(tmp_path):
    run("truth/000000.json", "found/000000.json", "--min-score", "2", "--json", "figures.json")
    data = json.loads((tmp_path / "figures.json").read_text())
    assert (data["mean_iou"], data["intervals"]["ap50"], data["errors"]["size"]["mean"]) == (
        0,
        [None] * 2,
        None,
    )


def test_the_json_replaces_an_earlier_one_but_never_a_frame(tmp_path):
    before = (tmp_path / "truth/000000.json").read_bytes()
    (tmp_path / "link").symlink_to("truth")
    for truth, out in [("truth", "truth"), ("truth", "link"), ("link", "truth"), ("[red]ideal", "truth")]:
        assert "is a frame file" in str(run(truth, "found", "--json", f"{out}/000000.json").exception)
    assert (tmp_path / "truth/000000.json").read_bytes() == before
    assert [run("truth", "found", "--json", "found/figures.json").exit_code for _ in range(2)] == [0, 0]


def test_two_disparity_maps_are_scored_without_any_frame(tmp_path):
    for name, value in (("true.pfm", 10), ("found.npy", 11.5)):
        write_scaled(name, np.full((2, 2), value, np.float32), 1)
    assert "1.500" in run("true.pfm", "found.npy", "--json", "figures.json").stdout
    stereo = json.loads((tmp_path / "figures.json").read_text())["stereo"]
    assert (stereo["bad1"], stereo["bad2"]) == (1, 0)


@pytest.mark.parametrize(("option", "name"), [("--json", "report.html"), ("--html", "figures.json")])
def test_the_page_and_the_figures_are_not_written_under_each_others_names(tmp_path, option, name):
    assert f"end its name in .{option[2:]}" in str(run("truth", "found", option, name).exception)
    assert not (tmp_path / name).exists()
