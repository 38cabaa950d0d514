"""Scoring predictions against the truth, a batch of frames at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..dataset.frame import Frame
from ..geometry.errors import UserError, error_context
from ..system.progress import OnProgress
from .boxes.columns import ObjectColumns, joined, to_columns
from .boxes.scoring import PredictionScores, TruthScores, score_boxes
from .disparity import StereoScores, score_frames
from .inputs import Frames, Side, UnitCheck, refuse_swapped
from .instances import InstanceMatches, match_instances
from .results import Evaluation
from .settings import Settings

MAX_PAIRS = 4_000_000
"""True times predicted objects in one frame."""

_BATCH_FRAMES, _BATCH_PAIRS = 256, 100_000


def evaluate(
    truth: Frames,
    predicted: Frames,
    *,
    cap: bool = False,
    min_score: float | None = None,
    pose_occlusion: float = Settings.pose_occlusion,
    pose_threshold: float = Settings.pose_threshold,
    stereo_frames: int = Settings.stereo_frames,
    sensor: str | None = None,
    on_progress: OnProgress | None = None,
) -> Evaluation:
    """Score one method's predictions against the truth.

    Args:
        truth: A path that `open_frames` reads, a mapping from names to frames, or frames in order.
        predicted: The same. Frames pair up by name, or else by order.
        cap: Keep only a frame's 2 n + 2 best predictions, for n true objects.
        min_score: Drop the predictions with a lower score.
        pose_occlusion: In Brégier's protocol, instances that are more occluded (0 to 1) need not be found.
        pose_threshold: In that protocol, a pose is right within this fraction of the object's diameter.
        stereo_frames: Score disparities on at most so many frames, spread evenly.
        sensor: The camera of a BOP set that has several.
        on_progress: Called with the frames done and their total.

    Returns:
        The scores, such as `mean_iou` and `ap50`, from 0 to 1; lengths in metres and angles in degrees.
    """
    settings = Settings(cap, min_score, pose_occlusion, pose_threshold, stereo_frames, sensor)
    (result,) = _score(truth, {"the predictions": predicted}, settings, on_progress).values()
    return result


def compare(
    truth: Frames,
    methods: Mapping[str, Frames],
    *,
    cap: bool = False,
    min_score: float | None = None,
    pose_occlusion: float = Settings.pose_occlusion,
    pose_threshold: float = Settings.pose_threshold,
    stereo_frames: int = Settings.stereo_frames,
    sensor: str | None = None,
    on_progress: OnProgress | None = None,
) -> dict[str, Evaluation]:
    """Score several methods, reading the truth once. The options are those of `evaluate`.

    Args:
        truth: As in `evaluate`.
        methods: Each method's predictions, by a name for it.

    Returns:
        Each method's scores, by its name; `gain_over` compares two.
    """
    settings = Settings(cap, min_score, pose_occlusion, pose_threshold, stereo_frames, sensor)
    return _score(truth, methods, settings, on_progress)


def _score(
    truth: Frames, methods: Mapping[str, Frames], settings: Settings, on_progress: OnProgress | None
) -> dict[str, Evaluation]:
    true = Side(truth, "the truth", sensor=settings.sensor)
    for frames in methods.values():
        true.leave_out(frames)
    if not true.frames:
        raise UserError(f"there are no frames in {true.label}; give at least one")
    sides = {name: Side(frames, name, true, settings.sensor) for name, frames in methods.items()}
    tallies = {name: _Tally(true, side, settings) for name, side in sides.items()}
    done = objects = 0
    for batch in _batches(true):
        columns = _columns(true, batch)
        for tally in tallies.values():
            tally.add(batch, columns, done)
        done, objects = done + len(batch), objects + len(columns.frame)
        if on_progress:
            on_progress(done, len(true.frames))
    if not objects:
        raise UserError(f"there are no `objects` in {true.label}; give the labelled frames first")
    return {name: tally.finish() for name, tally in tallies.items()}


class _Tally:
    """One method's scores so far."""

    def __init__(self, truth: Side, predicted: Side, settings: Settings) -> None:
        self._truth, self._predicted, self._settings = truth, predicted, settings
        self._units = UnitCheck(truth, predicted)
        self._scores: list[tuple[TruthScores, PredictionScores]] = []
        self._instances: list[InstanceMatches] = []
        self._stereo: list[str] = []
        self._unscored = self._given = self._scored = 0

    def add(self, batch: dict[str, Frame], truth: ObjectColumns, first: int) -> None:
        if not first:
            refuse_swapped(self._truth, self._predicted, batch)
        found, indices = {}, []
        for name, true in batch.items():
            frame = self._predicted.frame(name) if self._predicted.has(name) else Frame(true.camera)
            kept = self._kept(frame, len(true.objects))
            if len(kept) * len(true.objects) > MAX_PAIRS:
                raise UserError(
                    f"{self._predicted.where(name)} has {len(kept):,} predictions for {len(true.objects):,} "
                    f"objects, over {MAX_PAIRS:,} pairs; drop the weak ones with `min_score=` or `cap=True`"
                )
            found[name] = replace(frame, objects=tuple(frame.objects[at] for at in kept))
            indices += kept
            self._given, self._scored = self._given + len(frame.objects), self._scored + len(kept)
            self._unscored += sum(obj.score is None for obj in frame.objects)
            if "disparity" in frame.files and "depth" in true.files and true.camera.baseline:
                self._stereo.append(name)
        predicted = replace(_columns(self._predicted, found), index=np.array(indices, dtype=int))
        self._units.add(list(batch), truth, predicted)
        self._scores.append(score_boxes(truth, predicted, first))
        scenes = [(batch[name].objects, found[name].objects) for name in batch]
        self._instances.append(
            match_instances(scenes, self._settings.pose_occlusion, self._settings.pose_threshold)
        )

    def _kept(self, frame: Frame, true_objects: int) -> list[int]:
        scores = [1.0 if obj.score is None else obj.score for obj in frame.objects]
        min_score = self._settings.min_score
        kept = [at for at, score in enumerate(scores) if min_score is None or not score < min_score]
        return (
            sorted(kept, key=lambda at: -scores[at])[: 2 * true_objects + 2] if self._settings.cap else kept
        )

    def finish(self) -> Evaluation:
        self._units.finish()
        names = tuple(self._truth.frames)
        missing = tuple(name for name in names if not self._predicted.has(name))
        notes = [*self._truth.notes, *self._predicted.notes]
        if missing:
            notes.append(
                f"No prediction file for {len(missing):,} of {len(names):,} frames, such as {missing[0]}: "
                "their objects count as missed."
            )
        if unmatched := len(self._predicted.frames) - len(names) + len(missing):
            notes.append(f"No true frame for {unmatched:,} of the predicted frames: they are left out.")
        if self._unscored:
            notes.append(f"No `score` in {self._unscored:,} of the predictions: it counts as 1.")
        if self._given and not self._scored:
            notes.append(f"No prediction reaches the minimum score, {self._settings.min_score:g}.")
        stereo = self._score_stereo(self._settings.stereo_frames, notes)
        return Evaluation(
            names=names,
            missing=missing,
            notes=tuple(notes),
            truth=joined([scores[0] for scores in self._scores]),
            predictions=joined([scores[1] for scores in self._scores]),
            instances=InstanceMatches.concatenate(self._instances).scores(),
            stereo=stereo,
            settings=self._settings,
            sides=(self._truth, self._predicted),
        )

    def _score_stereo(self, most: int, notes: list[str]) -> StereoScores | None:
        spread = np.linspace(0, len(self._stereo) - 1, min(most, len(self._stereo))).round().astype(int)
        names = [self._stereo[at] for at in spread]
        names = [
            n for n in names if _stored(self._truth, n, "depth") and _stored(self._predicted, n, "disparity")
        ]
        scores = score_frames(self._truth, self._predicted, names)
        if scores and scores.frames < len(self._truth.frames):
            more = f"; `stereo_frames={len(self._stereo)}` scores more" if most < len(self._stereo) else ""
            notes.append(
                f"Stereo is scored on {scores.frames:,} of {len(self._truth.frames):,} frames{more}."
            )
        elif not scores and len(spread):
            notes.append(
                "Stereo is not scored: the `disparity` or `depth` files are absent or differ in size."
            )
        return scores


def _stored(side: Side, name: str, kind: str) -> bool:
    """Frame files are often copied without their images, which should not keep boxes from being scored."""
    path = side.path(name)
    return path is not None and (path.parent / side.frame(name).files[kind]).is_file()


def _batches(truth: Side) -> Iterator[dict[str, Frame]]:
    batch, pairs = {}, 0
    for name in truth.frames:
        batch[name] = truth.frame(name)
        pairs += len(batch[name].objects) ** 2
        if len(batch) == _BATCH_FRAMES or pairs > _BATCH_PAIRS:
            yield batch
            batch, pairs = {}, 0
    if batch:
        yield batch


def _columns(side: Side, frames: dict[str, Frame]) -> ObjectColumns:
    """Frames in memory have passed no reader, so an error is traced to its frame here."""
    try:
        return to_columns(list(frames.values()))
    except ValueError:
        for name, frame in frames.items():
            with error_context(side.where(name)):
                to_columns([frame])
        raise
