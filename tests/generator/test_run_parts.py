"""The arithmetic of a run: shards, workers, progress and disk space."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from primitivepose.cli.progress import show_progress
from primitivepose.dataset.folder import frame_path
from primitivepose.generator.recipe import make_recipe
from primitivepose.generator.run.disk import FrameWriter
from primitivepose.generator.run.generate import LostFrames
from primitivepose.generator.run.inventory import take_inventory
from primitivepose.generator.run.settings import Job, Shard, make_settings
from primitivepose.generator.run.workers import resources
from primitivepose.geometry.errors import UserError
from primitivepose.system.machine import usable_cores, usable_memory
from primitivepose.system.progress_bar import Reporter

SETTINGS = make_settings(make_recipe("tabletop", 0), keep="depth")
shards = st.integers(1, 12).flatmap(lambda count: st.builds(Shard, st.integers(0, count - 1), st.just(count)))


@given(shards, shards)
def test_shards_overlap_exactly_when_they_share_a_frame(a, b):
    assert a.overlaps(b) == bool(set(a.frames(range(200))) & set(b.frames(range(200))))


@given(shards, st.integers(1, 9), st.integers(1, 3500), st.sets(st.integers(0, 3500), max_size=20))
def test_the_inventory_lists_exactly_the_absent_frames(tmp_path_factory, shard, views, n, present):
    shard = replace(shard, views=views)
    out = tmp_path_factory.mktemp("set")
    for path in (frame_path(out, index) for index in present):
        path.parent.mkdir(exist_ok=True)
        path.touch()
        path.with_name(f"{path.stem}_depth.png").touch()
    inventory = take_inventory(out, SETTINGS, shard, n)
    absent = [i for i in range(n) if i // views % shard.count == shard.index and i not in present]
    assert (list(inventory), len(inventory)) == (absent, len(absent))
    assert (inventory.debris, inventory.damaged) == ([], 0)


def test_a_camera_beyond_the_limit_is_refused():
    with pytest.raises(UserError, match="16000 x 16000 pixels"):
        make_settings(make_recipe("tabletop", 0, size=(16000, 16000)))


def test_naming_the_presets_own_camera_changes_nothing():
    assert make_settings(make_recipe("tabletop", 0, camera=["zed2"]), "Workbench", keep="depth") == SETTINGS


@pytest.mark.parametrize(
    ("groups", "name"), [("0::/job", "job/memory.max"), ("4:memory:/", "memory/memory.limit_in_bytes")]
)
def test_little_memory_means_one_worker(tmp_path, groups, name, monkeypatch):
    write_groups(tmp_path, groups, {name: "300000000"})
    assert usable_memory(tmp_path) == 300_000_000
    monkeypatch.setattr(resources, "usable_memory", lambda: usable_memory(tmp_path))
    assert len(resources.plan_workers(Job(SETTINGS), None, 100)) == 1


def test_what_a_container_holds_already_is_not_offered(tmp_path):
    files = {"job/memory.max": "900000000", "job/memory.stat": "anon 600000000\nfile 200000000"}
    write_groups(tmp_path, "0::/job", files)
    assert usable_memory(tmp_path) == 300_000_000


def test_the_cores_follow_what_slurm_granted(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")
    assert usable_cores() == 1


def write_groups(root, groups, files):
    for name, text in (
        {f"sys/fs/cgroup/{k}": v for k, v in files.items()} | {"proc/self/cgroup": groups}
    ).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text + "\n")


def test_a_log_of_days_stays_short_and_gives_the_recent_rate(capsys, monkeypatch):
    second = 0
    monkeypatch.setattr("time.monotonic", lambda: second)
    reporter = Reporter(100_000, 1_000_000)
    for second in range(0, 2 * 86400, 10):
        reporter.update(reporter.done + (10 if second < 86400 else 30), 1_000_000)
    lines = capsys.readouterr().err.splitlines()
    assert 250 < len(lines) < 350
    assert "3 frames/s, 2 d 3 h left" in lines[-1]


def test_work_of_unknown_length_shows_its_count_and_rate(capsys, monkeypatch):
    second = 0
    monkeypatch.setattr("time.monotonic", lambda: second)
    with show_progress("photos") as show:
        for second in range(6):
            show(2 * second, None)
    assert capsys.readouterr().err.endswith(" 10 photos, 2 photos/s\n")


def test_the_forecast_warns_of_a_set_that_will_not_fit(tmp_path):
    with FrameWriter(tmp_path) as writer:
        writer.write(0, {"000000_left.png": bytes(409_600), "000000.json": b"{}"})
    need, shrink, warning = writer.forecast(10**10, png=True)
    assert "about 4.1 PB needed" in need
    assert "`keep=` (left 4.1 PB), or drop `png=`" in shrink
    assert "frames fit" in warning
    assert len(writer.forecast(1, png=False)) == 2


def test_scattered_bad_frames_do_not_end_a_run_but_three_neighbours_do():
    losses = LostFrames(Shard(1, 2), print)
    for index in (1, 101, 201, 205):
        losses.add(index, "no room")
    with pytest.raises(UserError, match="4 of the frames could not be made; frame 1: no room"):
        losses.check()
    with pytest.raises(UserError, match="three scenes in a row"):
        losses.add(203, "no room")
