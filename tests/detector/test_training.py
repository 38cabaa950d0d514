import itertools
import json
from collections import Counter
from contextlib import closing
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from primitivepose.detector.training.feed import Source, batches
from primitivepose.detector.training.trainer import Budget, Validation, train_detector
from primitivepose.geometry.errors import UserError
from primitivepose.learning import loop
from support.paper import NUMBERS, TinyModel, any_number, as_example, assert_same_run, numbered, saved_state


def run(out, budget, model=None, sources=NUMBERS, **options):
    return train_detector(
        model or TinyModel(), sources, out, budget, **{"batch": 8, "device": "cpu"} | options
    )


def interrupt(training, step):
    with closing(training):
        return next(report for report in training if report.step == step)


def feed(steps, sources=NUMBERS, first=0, **options):
    options = {"key": (0, 0), "size": 8, "reuse": 1, "workers": 0, "device": torch.device("cpu")} | options
    with closing(batches(sources, as_example, first, **options)) as stream:
        return torch.stack([batch["x"] for batch in itertools.islice(stream, steps)])


@pytest.fixture
def slow_model(monkeypatch):
    """A model each of whose steps takes two seconds on the trainer's clock."""
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(loop, "time", clock)

    class SlowModel(TinyModel):
        def losses(self, batch):
            clock.now += 2
            return super().losses(batch)

    return SlowModel


def test_training_lowers_the_loss_and_only_logs_the_terms_with_an_underscore(tmp_path, slow_model):
    first, *_, last = run(tmp_path, Budget(steps=90), slow_model(), save_every=20)
    assert last.terms["loss"] < 0.6 * first.terms["loss"]
    assert (last.step, last.spent, last.terms["noted"]) == (90, 1, 100)
    assert last.terms["loss"] == last.terms["error"]


@pytest.mark.parametrize(("reuse", "stop"), [(1, 10), (3, 10), (4, 100)])
def test_a_resumed_run_ends_with_the_same_bits(tmp_path, slow_model, reuse, stop):
    def start(name, **options):
        return run(tmp_path / name, Budget(steps=110), slow_model(), reuse=reuse, **options)

    list(start("whole"))
    interrupt(start("broken", save_every=20), stop)
    assert saved_state(tmp_path / "broken")["step"] == stop
    list(start("broken"))
    assert_same_run(tmp_path / "whole", tmp_path / "broken")


def test_the_minutes_are_counted_over_resumes_and_set_the_schedule(tmp_path, slow_model):
    interrupt(run(tmp_path, Budget(minutes=1), slow_model(), save_every=20), 10)
    model = slow_model()
    *_, last = run(tmp_path, Budget(minutes=1), model)
    assert (last.step, last.seconds) == (30, 60)
    assert sorted({*model.progress} - {1}) == pytest.approx([step / 30 for step in range(10, 30)])


@pytest.mark.parametrize(("budget", "steps"), [(Budget(5, 1), 5), (Budget(50, 0.5), 15)])
def test_the_nearer_limit_ends_the_run(tmp_path, slow_model, budget, steps):
    assert list(run(tmp_path, budget, slow_model()))[-1].step == steps


@pytest.mark.parametrize("limits", [{}, {"steps": 0}, {"minutes": -1}, {"minutes": float("nan")}])
def test_a_budget_must_be_above_zero(limits):
    with pytest.raises(UserError, match="`steps=` or `minutes=`"):
        Budget(**limits)


def test_a_finished_run_stays_as_it_is_until_it_is_given_more_steps(tmp_path):
    list(run(tmp_path, Budget(steps=3)))
    list(run(tmp_path, Budget(steps=3)))
    assert saved_state(tmp_path)["step"] == 3
    assert list(run(tmp_path, Budget(steps=5)))[-1].step == 5


def test_a_finished_run_writes_its_lost_weights_again(tmp_path):
    list(run(tmp_path, Budget(steps=3)))
    (tmp_path / "detector.safetensors").unlink()
    list(run(tmp_path, Budget(steps=3)))
    written = safetensors.torch.load_file(tmp_path / "detector.safetensors")
    assert torch.equal(written["layers.0.bias"], saved_state(tmp_path)["network"]["layers.0.bias"])


@pytest.mark.parametrize("kept", [0, 1000, -100])
def test_a_damaged_state_is_named(tmp_path, kept):
    list(run(tmp_path, Budget(steps=1)))
    (tmp_path / "state.pt").write_bytes((tmp_path / "state.pt").read_bytes()[:kept])
    with pytest.raises(UserError, match=r"state\.pt is damaged.*start_from="):
        list(run(tmp_path, Budget(steps=2)))


def test_a_run_that_diverges_keeps_its_last_good_state(tmp_path):
    list(run(tmp_path, Budget(steps=1)))
    before, model = (tmp_path / "state.pt").read_bytes(), TinyModel()
    model.rate = lambda progress: float("nan")
    with pytest.raises(UserError, match="diverged"):
        list(run(tmp_path, Budget(steps=3), model))
    assert (tmp_path / "state.pt").read_bytes() == before


def test_waiting_for_the_first_batch_costs_none_of_the_minutes(tmp_path, slow_model):
    def slow_at_first(rng):
        loop.time.now = max(loop.time.now, 5000)
        return numbered(0)

    *_, last = run(tmp_path, Budget(minutes=0.2), slow_model(), [Source("slow", slow_at_first)])
    assert last.step == 6


def test_tensorboard_gets_points_between_checkpoints(tmp_path):
    list(run(tmp_path, Budget(steps=60), save_every=float("inf")))
    log = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert [event.step for event in log.Scalars("loss")] == [25, 50, 60]


def test_the_weights_record_their_recipe(tmp_path):
    list(run(tmp_path, Budget(steps=3), seed=7))
    with safetensors.safe_open(tmp_path / "detector.safetensors", "pt") as file:
        recipe = json.loads(file.metadata()["recipe"])
    assert recipe.items() >= {"preset": "tiny", "seed": 7, "batch": 8, "steps": 3}.items()


def test_tensorboard_reads_one_curve_across_a_resume(tmp_path):
    interrupt(run(tmp_path, Budget(steps=4), save_every=0), 2)
    reports = list(run(tmp_path, Budget(steps=4), save_every=0))
    log = EventAccumulator(str(tmp_path / "logs")).Reload()
    assert set(log.Tags()["scalars"]) >= {"loss", "error", "noted", "rate"}
    assert [event.step for event in log.Scalars("loss")] == [1, 2, 3, 4]
    assert log.Scalars("loss")[-1].value == pytest.approx(reports[-1].terms["loss"])


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"batch": 4},
        {"reuse": 2},
        {"rate": 0.5},
        {"origin": "other weights"},
        {"sources": [Source("others", any_number)]},
        {"sources": [Source("numbers", any_number), Source("more", any_number)]},
    ],
    ids=lambda change: next(iter(change)),
)
def test_a_run_does_not_resume_with_other_settings(tmp_path, change):
    list(run(tmp_path, Budget(steps=1)))
    before = (tmp_path / "state.pt").read_bytes()
    with pytest.raises(UserError, match=f"holds a run with {next(iter(change))} .*another `out=`"):
        list(run(tmp_path, Budget(steps=2), **change))
    assert (tmp_path / "state.pt").read_bytes() == before


def test_weights_without_a_run_are_not_overwritten(tmp_path):
    (tmp_path / "detector.safetensors").write_bytes(b"precious")
    with pytest.raises(UserError, match="another `out=`"):
        list(run(tmp_path, Budget(steps=1)))
    assert (tmp_path / "detector.safetensors").read_bytes() == b"precious"


def test_two_runs_cannot_share_a_folder(tmp_path):
    with closing(run(tmp_path, Budget(steps=2), save_every=0)) as first:
        next(first)
        with pytest.raises(UserError, match="another run is training"):
            list(run(tmp_path, Budget(steps=2)))


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_batches_depend_on_the_seed_the_rank_and_the_step_but_not_on_the_workers():
    usual = feed(6, reuse=2)
    assert torch.equal(feed(6, reuse=2, workers=2), usual)
    assert torch.equal(feed(2, first=4, reuse=2), usual[4:])
    for key in ((1, 0), (0, 1)):
        assert not torch.isin(feed(6, reuse=2, key=key), usual).any()


@pytest.mark.parametrize("reuse", [1, 4])
def test_an_example_is_used_about_as_often_as_asked(reuse):
    uses = Counter(feed(1000, reuse=reuse)[..., 1].flatten().tolist())
    assert 8000 / len(uses) == pytest.approx(reuse, rel=0.1)


def test_sources_are_mixed_by_their_weights():
    sources = [Source("zeros", lambda rng: numbered(0), 3), Source("ones", lambda rng: numbered(1), 1)]
    assert feed(200, sources)[..., 0].mean() == pytest.approx(0.25, abs=0.03)


def test_validation_keeps_the_best_weights_and_its_curve_across_a_resume(tmp_path):
    scores = iter([0.2, 0.5, 0.9, 0.4, 0.3])
    options = {"validation": Validation("held out", lambda model: next(scores)), "save_every": 0}
    interrupt(run(tmp_path, Budget(steps=4), **options), 3)
    list(run(tmp_path, Budget(steps=4), **options))
    recipes = {}
    for name in ("best", "detector"):
        with safetensors.safe_open(tmp_path / f"{name}.safetensors", "pt") as file:
            recipes[name] = json.loads(file.metadata()["recipe"])
    assert recipes["best"]["steps"] == 2
    assert [score for *_, score in recipes["detector"]["validation"]] == [0.2, 0.5, 0.9, 0.4, 0.3]
