"""Scoring predictions against the truth, a batch of frames at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from ..dataset.frame import Frame
from ..geometry.errors import UserError, error_context
from ..system.progress import OnProgress
from ..system.wording import counted
from .boxes.columns import ObjectColumns, joined, to_columns
from .boxes.matching import reaches
from .boxes.scoring import PredictionScores, TruthScores, score_boxes
from .images import ImageTally
from .inputs import Frames, Side, UnitCheck, refuse_other_camera, refuse_swapped
from .instances import InstanceMatches, match_instances
from .results import Evaluation
from .settings import Settings
from .tracks import TRACK_IOU, TrackTally

MAX_PAIRS = 4_000_000
"""True times predicted objects in one frame."""

_BATCH_FRAMES, _BATCH_PAIRS = 256, 100_000


def evaluate(
    truth: Frames,
    predicted: Frames,
    *,
    cap: bool = False,
    min_score: float | None = None,
    min_visible: float = Settings.min_visible,
    pose_occlusion: float = Settings.pose_occlusion,
    pose_threshold: float = Settings.pose_threshold,
    stereo_frames: int = Settings.stereo_frames,
    sensor: str | None = None,
    any_camera: bool = False,
    on_progress: OnProgress | None = None,
) -> Evaluation:
    """Score one method's predictions against the truth.

    Args:
        truth: A path that `open_frames` reads, a mapping from names to frames, or frames in order. In
            memory, a `Sample` in place of a `Frame` brings its masks, depth and disparity along.
        predicted: The same. Frames pair up by name, or else by order.
        cap: Keep only a frame's 2 n + 2 best predictions, for n true objects.
        min_score: Drop the predictions with a lower score.
        min_visible: Leave out the true objects of which a smaller fraction is in the image and not hidden.
        pose_occlusion: In Brégier's protocol, instances that are more occluded (0 to 1) need not be found.
        pose_threshold: In that protocol, a pose is right within this fraction of the object's diameter.
        stereo_frames: Score disparities on at most so many frames, spread evenly.
        sensor: The camera of a BOP set that has several.
        any_camera: Score a prediction even if its camera is not the true one, resized or cropped.
        on_progress: Called with the frames done and their total.

    Returns:
        The scores, such as `mean_iou`, `ap50`, `masks.found` and `tracks.path_error`. Fractions are 0 to 1,
        lengths metres and angles degrees.
    """
    settings = Settings(
        cap, min_score, pose_occlusion, pose_threshold, stereo_frames, sensor, min_visible, any_camera
    )
    (result,) = _score(truth, {"the predictions": predicted}, settings, on_progress).values()
    return result


def compare(
    truth: Frames,
    methods: Mapping[str, Frames],
    *,
    cap: bool = False,
    min_score: float | None = None,
    min_visible: float = Settings.min_visible,
    pose_occlusion: float = Settings.pose_occlusion,
    pose_threshold: float = Settings.pose_threshold,
    stereo_frames: int = Settings.stereo_frames,
    sensor: str | None = None,
    any_camera: bool = False,
    on_progress: OnProgress | None = None,
) -> dict[str, Evaluation]:
    """Score several methods, reading the truth once. The options are those of `evaluate`.

    Args:
        truth: As in `evaluate`.
        methods: Each method's predictions, by a name for it.

    Returns:
        Each method's scores, by its name; `gain_over` compares two.
    """
    settings = Settings(
        cap, min_score, pose_occlusion, pose_threshold, stereo_frames, sensor, min_visible, any_camera
    )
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
    done = 0
    for batch in _batches(true):
        columns = _columns(true, batch, settings.min_visible)
        for tally in tallies.values():
            tally.add(batch, columns, done)
        done += len(batch)
        if on_progress:
            on_progress(done, len(true.frames))
    results = {name: tally.finish(on_progress) for name, tally in tallies.items()}
    for name, result in results.items():
        if not (result.has_boxes or result.masks or result.tracks):
            raise UserError(_nothing_to_score(true, sides[name], result))
    return results


def _nothing_to_score(truth: Side, predicted: Side, result: Evaluation) -> str:
    if result.left_out:
        return f"all `objects` in {truth.label} are too hidden to count; lower `min_visible=`"
    if any("instances" in truth.frame(name).files for name in result.names[:_BATCH_FRAMES]):
        return f"{truth.label} has masks and no `objects`; give {predicted.label} `instances` of its own"
    return f"there are no `objects` in {truth.label}; give the labelled frames first"


class _Tally:
    """One method's scores so far."""

    def __init__(self, truth: Side, predicted: Side, settings: Settings) -> None:
        self._truth, self._predicted, self._settings = truth, predicted, settings
        self._units = UnitCheck(truth, predicted)
        self._scores: list[tuple[TruthScores, PredictionScores]] = []
        self._instances: list[InstanceMatches] = []
        self._images, self._tracks = ImageTally(truth, predicted, settings), TrackTally()
        self._unscored = self._given = self._scored = self._left_out = 0

    def add(self, batch: dict[str, Frame], truth: ObjectColumns, first: int) -> None:
        settings = self._settings
        if not first:
            refuse_swapped(self._truth, self._predicted, batch)
        given = {name: self._prediction(name, true) for name, true in batch.items()}
        unboxed = {name for name, true in batch.items() if self._images.has_only_masks(name, true)}
        found, indices = {}, []
        for name, frame in given.items():
            kept = [] if name in unboxed else self._kept(name, frame, len(batch[name].objects))
            found[name] = replace(frame, objects=tuple(frame.objects[at] for at in kept))
            indices += kept
        predicted = replace(_columns(self._predicted, found), index=np.array(indices, dtype=int))
        self._units.add(list(batch), truth, predicted)
        self._scores.append(score_boxes(truth, predicted, first))
        self._left_out += int(np.count_nonzero(~truth.counted))
        scenes = [(batch[name].objects, found[name].objects) for name in batch if name not in unboxed]
        self._instances.append(
            match_instances(scenes, settings.pose_occlusion, settings.pose_threshold, settings.min_visible)
        )
        self._add_tracks(list(batch.values()), list(given.values()), self._scores[-1][0], first)

    def _prediction(self, name: str, true: Frame) -> Frame:
        frame = self._predicted.frame(name) if self._predicted.has(name) else Frame(true.camera)
        if not self._settings.any_camera:
            refuse_other_camera(self._truth, self._predicted, name, true.camera, frame.camera)
        self._images.add(name, true, frame)
        return frame

    def _kept(self, name: str, frame: Frame, true_objects: int) -> list[int]:
        kept = self._settings.kept(frame.objects, true_objects)
        if len(kept) * true_objects > MAX_PAIRS:
            raise UserError(
                f"{self._predicted.where(name)} has {len(kept):,} predictions for {true_objects:,} "
                f"objects, over {MAX_PAIRS:,} pairs; drop the weak ones with `min_score=` or `cap=True`"
            )
        self._given, self._scored = self._given + len(frame.objects), self._scored + len(kept)
        self._unscored += sum(obj.score is None for obj in frame.objects)
        return kept

    def _add_tracks(
        self, truth: list[Frame], predicted: list[Frame], scores: TruthScores, first: int
    ) -> None:
        ids: list[dict[int, int]] = [{} for _ in truth]
        rows = np.column_stack([scores.frame - first, scores.index, scores.match])
        for frame, index, match in rows[reaches(scores.iou, TRACK_IOU)].tolist():
            ids[frame][truth[frame].objects[index].id] = predicted[frame].objects[match].id
        for view in zip(truth, predicted, ids, strict=True):
            self._tracks.add(*view)

    def finish(self, on_progress: OnProgress | None) -> Evaluation:
        self._units.finish()
        names = tuple(self._truth.frames)
        missing = tuple(name for name in names if not self._predicted.has(name))
        masks, stereo = self._images.score_masks(on_progress), self._images.score_stereo()
        tracks = self._tracks.scores()
        notes = [*self._notes(names, missing), *self._images.notes]
        if tracks and tracks.posed_frames and self._tracks.poses_are_copied:
            notes.append(
                "The predicted camera poses are the true ones, so the path's error measures nothing."
            )
        return Evaluation(
            names=names,
            missing=missing,
            notes=tuple(notes),
            truth=joined([scores[0] for scores in self._scores]),
            predictions=joined([scores[1] for scores in self._scores]),
            instances=InstanceMatches.concatenate(self._instances).scores(),
            stereo=stereo,
            masks=masks,
            tracks=tracks,
            left_out=self._left_out,
            settings=self._settings,
            sides=(self._truth, self._predicted),
        )

    def _notes(self, names: tuple[str, ...], missing: tuple[str, ...]) -> Iterator[str]:
        yield from (*self._truth.notes, *self._predicted.notes)
        if missing:
            yield (
                f"No prediction file for {len(missing):,} of {len(names):,} frames, such as {missing[0]}: "
                "their objects count as missed."
            )
        if unmatched := len(self._predicted.frames) - len(names) + len(missing):
            yield f"No true frame for {unmatched:,} of the predicted frames: they are left out."
        if self._left_out:
            yield (
                f"Left out: {counted(self._left_out, 'true object')} under "
                f"{100 * self._settings.min_visible:g} % visible; `min_visible=0` counts all."
            )
        if self._unscored:
            yield f"No `score` in {self._unscored:,} of the predictions: it counts as 1."
        if self._given and not self._scored:
            yield f"No prediction reaches the minimum score, {self._settings.min_score:g}."


def _batches(truth: Side) -> Iterator[dict[str, Frame]]:
    batch, pairs = {}, 0
    for name in truth.frames:
        batch[name] = truth.with_pose_spaces(name)
        pairs += len(batch[name].objects) ** 2
        if len(batch) == _BATCH_FRAMES or pairs > _BATCH_PAIRS:
            yield batch
            batch, pairs = {}, 0
    if batch:
        yield batch


def _columns(side: Side, frames: dict[str, Frame], min_visible: float = 0) -> ObjectColumns:
    """Frames in memory have passed no reader, so an error is traced to its frame here."""
    try:
        return to_columns(list(frames.values()), min_visible)
    except ValueError:
        for name, frame in frames.items():
            with error_context(side.where(name)):
                to_columns([frame])
        raise
