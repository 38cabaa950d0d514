"""The figures of one or several methods as JSON."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from .results import Evaluation


def to_dict(results: Evaluation | Mapping[str, Evaluation]) -> dict[str, Any]:
    """Plain data, with None for NaN. Of several methods the first is at the top, and all under `methods`."""
    if isinstance(results, Evaluation):
        return _plain(_figures(results))
    first, *others = results.values()
    data = _figures(first)
    if others:
        data["methods"] = {name: _figures(one) | {"gain": _gain(one, first)} for name, one in results.items()}
    return _plain(data)


def to_json(data: Mapping[str, Any]) -> bytes:
    """Figures as the contents of a JSON file."""
    return (json.dumps(_plain(data), indent=1, allow_nan=False) + "\n").encode()


def _figures(result: Evaluation) -> dict[str, Any]:
    return result.headlines | {
        "intervals": result.intervals,
        "frames": len(result.names),
        "truth_boxes": len(result.truth.iou),
        "left_out_boxes": result.left_out,
        "predictions": len(result.predictions.iou),
        "matched_boxes": int((result.truth.match >= 0).sum()),
        "errors": result.errors,
        "table_one": {name: asdict(split) for name, split in result.table_one.items()},
        "instances": result.instances.to_dict() if result.has_boxes else None,
        "masks": result.masks and asdict(result.masks),
        "tracks": result.tracks and asdict(result.tracks),
        "stereo": result.stereo and asdict(result.stereo),
        "settings": asdict(result.settings),
        "notes": result.notes,
        "missing_frames": result.missing,
    }


def _gain(result: Evaluation, base: Evaluation) -> dict[str, Any]:
    return {key: {"value": gain, "interval": ends} for key, (gain, ends) in result.gain_over(base).items()}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, tuple | list):
        return [_plain(entry) for entry in value]
    return None if isinstance(value, float) and math.isnan(value) else value
