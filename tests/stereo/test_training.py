import subprocess
import sys

import numpy as np
import pytest
import safetensors.torch
import torch

import primitivepose as pp
from primitivepose.dataset.frame import Frame
from primitivepose.dataset.sample import Sample
from primitivepose.generator.raycast.render import render_views
from primitivepose.generator.training.clutter import sample_clutter
from primitivepose.generator.training.matcher_batches import matcher_batches
from primitivepose.geometry.errors import UserError
from primitivepose.stereo.checkpoints import SHIPPED
from primitivepose.stereo.matcher import load_matcher
from primitivepose.stereo.training.trainer import train_matcher


@pytest.fixture(scope="module")
def batches():
    scene = sample_clutter(np.random.default_rng(3), 128, 128, 28)
    views = render_views(scene)
    batch = [Sample(Frame(scene.camera), views.left, views.right, depth=views.depth)]
    return lambda start: iter(lambda: batch, None)


def weights(folder):
    return safetensors.torch.load_file(folder / "matcher.safetensors")


def test_training_lowers_the_loss_and_reaches_every_weight(tmp_path, batches):
    early = train_matcher(batches, tmp_path, 5, rate=0.02, device="cpu")[0]
    before = {key: value.clone() for key, value in weights(tmp_path).items()}
    train_matcher(batches, tmp_path, 100, rate=0.02, device="cpu")
    late = train_matcher(batches, tmp_path, 110, rate=0.02, device="cpu")[-1]
    assert late.terms["loss"] < 0.9 * early.terms["loss"]
    assert not [key for key, value in weights(tmp_path).items() if torch.equal(value, before[key])]
    assert load_matcher(weights=tmp_path / "matcher.safetensors").fingerprint != load_matcher().fingerprint


def test_a_resumed_run_ends_where_an_unbroken_one_does(tmp_path, batches):
    def stop_at_two(step, total):
        if step == 2:
            raise KeyboardInterrupt

    train_matcher(batches, tmp_path / "whole", 4, device="cpu")
    with pytest.raises(KeyboardInterrupt):
        train_matcher(batches, tmp_path / "parts", 4, device="cpu", save_every=0, on_progress=stop_at_two)
    rest = train_matcher(batches, tmp_path / "parts", 4, device="cpu", save_every=0)
    assert [report.step for report in rest] == [3, 4]
    torch.testing.assert_close(weights(tmp_path / "whole"), weights(tmp_path / "parts"), atol=1e-7, rtol=0)


def test_a_finished_run_writes_its_lost_weights_again(tmp_path, batches):
    train_matcher(batches, tmp_path, 1, device="cpu")
    trained = {key: value.clone() for key, value in weights(tmp_path).items()}
    (tmp_path / "matcher.safetensors").unlink()
    assert not train_matcher(batches, tmp_path, 1, device="cpu")
    torch.testing.assert_close(weights(tmp_path), trained, atol=0, rtol=0)


def test_a_run_stopped_between_its_last_state_and_its_weights_catches_up(tmp_path, batches):
    path = tmp_path / "matcher.safetensors"
    train_matcher(batches, tmp_path, 1, device="cpu")
    earlier = path.read_bytes()
    train_matcher(batches, tmp_path, 2, device="cpu")
    trained = {key: value.clone() for key, value in weights(tmp_path).items()}
    path.write_bytes(earlier)
    assert not train_matcher(batches, tmp_path, 2, device="cpu")
    torch.testing.assert_close(weights(tmp_path), trained, atol=0, rtol=0)


@pytest.mark.parametrize("change", [{"seed": 1}, {"start_from": SHIPPED}])
def test_other_settings_leave_a_run_untouched(tmp_path, batches, change):
    train_matcher(batches, tmp_path, 1)
    stored = (tmp_path / "state.pt").read_bytes()
    with pytest.raises(UserError, match="another `out=`"):
        train_matcher(batches, tmp_path, 2, **change)
    assert (tmp_path / "state.pt").read_bytes() == stored


def test_pairs_too_small_to_train_on_are_refused(tmp_path, batches):
    (whole,) = next(batches(0))
    small = Sample(whole.frame, whole.left[:64], whole.right[:64], depth=whole.depth[:64])
    with pytest.raises(UserError, match="from 128 up"):
        train_matcher(lambda start: iter([[small]]), tmp_path, 1)


def test_a_batch_depends_only_on_seed_and_step():
    stream = matcher_batches(0)
    first, second = next(stream), next(stream)
    assert np.array_equal(second[0].left, next(matcher_batches(0, 1))[0].left)
    assert not np.array_equal(first[0].left, next(matcher_batches(1))[0].left)


def test_the_weights_are_the_same_whatever_the_workers(tmp_path):
    for workers in (0, 2):
        pp.train_matcher(tmp_path / str(workers), steps=2, workers=workers, device="cpu")
    alone, helped = weights(tmp_path / "0"), weights(tmp_path / "2")
    assert all(torch.equal(alone[key], helped[key]) for key in alone)


def test_the_command_fine_tunes_on_stored_frames(tmp_path):
    def run(*words):
        command = [sys.executable, "-m", "primitivepose.cli.main", *map(str, words)]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    run("generate", "--n", 1, "--engine", "raycast", "--matcher", "none", "--out", "set")
    path = run("train", "stereo", "--steps", 1, "--data", "set", "--start-from", SHIPPED).strip()
    tuned, shipped = safetensors.torch.load_file(tmp_path / path), safetensors.torch.load_file(SHIPPED)
    assert 0 < max((tuned[key] - shipped[key]).abs().max() for key in shipped) < 0.01


def test_a_run_does_not_resume_on_another_set_of_the_same_name(tmp_path):
    for seed in (0, 1):
        pp.generate(1, tmp_path / f"{seed}/set", seed=seed, engine="raycast", matcher="none", workers=1)
    assert pp.train_matcher(tmp_path / "run", steps=1, data=tmp_path / "0/set").exists()
    with pytest.raises(UserError, match="holds a run with source set"):
        pp.train_matcher(tmp_path / "run", steps=2, data=tmp_path / "1/set")
