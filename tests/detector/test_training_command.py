import os
import shutil
import socket
import subprocess
import sys
from contextlib import closing

import pytest
import torch

import primitivepose as pp
from primitivepose._training import first_model, open_sources
from primitivepose.cli.main import build_app
from primitivepose.dataset.frame import Frame
from primitivepose.detector.checkpoints import read_model
from primitivepose.detector.training.feed import batches
from primitivepose.detector.training.gradients import Gradients
from primitivepose.geometry.camera import ZED2
from primitivepose.geometry.errors import UserError
from support.paper import assert_same_run, saved_state, write_set

MODULE = ["-m", "primitivepose.cli.main"]
ENVIRONMENT = os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"}
PAPER = ["--preset", "paper"]


def arguments(out, *more):
    small = ["--batch", 1, "--steps", 1, "--workers", 0, "--device", "cpu"]
    return ["train", "detector", *map(str, ["--out", out, *small, *more])]


def train(out, *more):
    build_app("train")(arguments(out, *more), standalone_mode=False)
    return out / "detector.safetensors"


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return write_set(tmp_path_factory.mktemp("sets") / "train")


@pytest.fixture(autouse=True)
def one_thread():
    """As in the commands that these tests start: the order of a sum depends on the number of threads."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def test_a_killed_run_resumes_to_the_same_bits(tmp_path, frames):
    options = ["--data", frames, "--stream", "desk", "--steps", 4]
    command = [sys.executable, *MODULE, *arguments(tmp_path / "killed", *options, "--save-every", 0)]
    with subprocess.Popen(command, env=ENVIRONMENT, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("step 1 "))
        process.kill()
    assert saved_state(tmp_path / "killed")["step"] < 4
    train(tmp_path / "killed", *options)
    train(tmp_path / "whole", *options)
    assert_same_run(tmp_path / "whole", tmp_path / "killed")


def test_two_processes_under_torchrun_average_the_gradients_of_their_own_batches(tmp_path, frames):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port}"
    command = [sys.executable, *torchrun.split(), *MODULE, *arguments(tmp_path, *PAPER, "--data", frames)]
    done = subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout == f"{tmp_path / 'detector.safetensors'}\n"

    model = first_model("paper", None, None, 0).to(memory_format=torch.channels_last)
    sources, gradients = open_sources([str(frames)], [], None, "paper"), []
    for rank in (0, 1):
        options = {"key": (0, rank), "size": 1, "reuse": 4, "workers": 0, "device": model.device}
        with closing(batches(sources, model.example_maker(), 0, **options)) as feed:
            Gradients(model)(next(feed), 0)
        gradients.append(torch.cat([parameter.grad.flatten() for parameter in model.parameters()]))
    moments = saved_state(tmp_path)["optimisers"][0]["state"].values()
    applied = torch.cat([moment["exp_avg"].flatten() for moment in moments]) / 0.1  # Adam's first step.
    assert not torch.allclose(*gradients)
    torch.testing.assert_close(applied, sum(gradients) / 2)


def test_the_paper_model_trains_on_matched_streamed_frames_and_starts_another_run(tmp_path, frames, capsys):
    first = train(tmp_path / "a", *PAPER, "--representation", "normals", "--matched", 1)
    assert capsys.readouterr().out == f"{first}\n"
    second = read_model(train(tmp_path / "b", *PAPER, "--data", frames, "--seed", 5, "--start-from", first))
    assert second.representation == "normals"
    assert 0 < (second.box.weight - read_model(first).box.weight).abs().max() < 1e-3
    with pytest.raises(UserError, match="`preset='paper'` `representation='normals'`"):
        train(tmp_path / "c", "--data", frames, "--start-from", first)


def test_sources_of_one_name_are_told_apart_but_a_moved_set_is_the_same(tmp_path, frames):
    moved, other = shutil.copytree(frames, tmp_path / "a/train"), write_set(tmp_path / "b/train", seed=1)
    presets = [folder / "mine.yaml" for folder in (moved, other)]
    for count, preset in enumerate(presets, 5):
        preset.write_text(f"extends: tabletop\nobjects:\n  count: [4, {count}]\n")
    sources = open_sources(
        [str(frames), f"{moved}:2.5", str(other)], list(map(str, presets)), None, "default"
    )
    assert sources[0].name == sources[1].name
    assert len({source.name for source in sources}) == 4
    assert [source.weight for source in sources] == [1, 2.5, 1, 1, 1]


def test_frames_without_labels_are_refused(tmp_path):
    folder = write_set(tmp_path / "set", 1, frame=Frame(ZED2.resized(448, 256)))
    with pytest.raises(UserError, match="no `objects`"):
        train(tmp_path / "run", *PAPER, "--data", folder)


def test_only_the_default_model_needs_instances(tmp_path):
    folder = write_set(tmp_path / "set", 1, instances=None)
    with pytest.raises(UserError, match=r"0\.json: .*`instances`"):
        train(tmp_path / "run", "--data", folder)
    assert train(tmp_path / "run", *PAPER, "--data", folder).exists()


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_frames_without_depth_are_refused_in_one_line_even_from_a_worker(tmp_path, preset):
    folder = write_set(tmp_path / "set", 1, depth=None, disparity=None)
    with pytest.raises(UserError, match="`disparity`") as refusal:
        train(tmp_path / "run", "--preset", preset, "--data", folder, "--workers", 1)
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--data .", "no frames in"),
        ("--data missing", "no folder missing"),
        ("--stream kitchen", "no preset 'kitchen'"),
        ("--stream pile", "give it as `data=`"),
        ("--stream desk:0", "above zero"),
        ("--data . --matched 0.5", "add `stream=`"),
        ("--preset tabletop", "use default or paper"),
        ("--representation normals", 'add `preset="paper"`'),
        ("--preset paper --representation rgb", "no representation 'rgb'"),
        ("--minutes 0", "needs a budget"),
        ("--start-from missing.safetensors", "no weights file"),
    ],
)
def test_a_mistake_is_named_before_anything_is_written(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=message):
        train(tmp_path / "run", *options.split())
    assert not list(tmp_path.iterdir())


def test_fine_tuning_the_shipped_weights_trains_when_called_and_reports_the_score_before_and_after(
    tmp_path, frames, caplog
):
    steps, seed = [], torch.get_rng_state()
    options = {"data": frames, "validate": frames, "steps": 1, "batch": 2, "workers": 0, "device": "cpu"}
    with caplog.at_level("INFO", "primitivepose.learning"):
        best = pp.train_detector(
            tmp_path, start_from="shipped", on_progress=lambda *done: steps.append(done), **options
        )
    assert best == tmp_path / "best.safetensors" and read_model(best).preset == "default"
    assert steps == [(1, 1)] and "before training" in caplog.text
    assert torch.equal(torch.get_rng_state(), seed)
