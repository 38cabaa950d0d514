"""A recording as a Rerun file.

Rerun's analytics are on unless a file in the user's home says otherwise. So Rerun is imported only in a child
process with a home of its own, where they are off, and the user's settings are left as they are.
"""

from __future__ import annotations

import json
import os
import site
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...dataset.draw import object_colour
from ...dataset.frame import Frame
from ...dataset.images import encode_image
from ...dataset.measured import measured_depth
from ...dataset.storage import load_image
from ...geometry.arrays import Array
from ...geometry.errors import UserError
from ...system.extras import require_extra
from ...system.files import writing
from .overview import gather, posed_frames

_CONFIG_FOLDERS = ("rerun", "Library/Application Support/rerun")  # on Linux and on macOS
_UNWANTED_VARIABLES = ("RERUN", "FORCE_RERUN", "OTEL_", "TELEMETRY_")


def write_rerun(paths: Sequence[Path], out: Path) -> None:
    """Write the frames of one scene to the .rrd file `out`, whole or not at all."""
    require_extra("rerun", "a .rrd file")
    if os.name != "posix":
        raise UserError("Rerun's analytics can be kept off only on Linux and macOS; use WSL, or write a .glb")
    with writing(out):
        out.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out.parent.absolute(), prefix=".") as home:
            partial = Path(home, "recording.rrd")
            done = subprocess.run(
                [sys.executable, "-P", "-m", __name__, partial],
                input=json.dumps([str(path) for path in paths]),
                env=_private_environment(Path(home)),
                capture_output=True,
                text=True,
            )
            if done.returncode:
                raise UserError(
                    done.stderr.strip().rpartition("\n")[2] or f"Rerun stopped while writing {out}"
                )
            partial.replace(out)


def _private_environment(home: Path) -> dict[str, str]:
    for name in _CONFIG_FOLDERS:
        config = home / name / "analytics.json"
        config.parent.mkdir(parents=True)
        places = {"config_file_path": str(config), "data_dir_path": str(home)}
        config.write_text(json.dumps({"analytics_enabled": False, "analytics_id": "none", **places}))
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_UNWANTED_VARIABLES)}
    homes = dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(home))
    return kept | homes | {"PYTHONUSERBASE": site.getuserbase()}


def _record(paths: Sequence[Path], out: str) -> None:
    import rerun as rr
    import rerun_bindings

    if rerun_bindings.analytics_allowed():
        raise UserError("this version of Rerun keeps its analytics on, so it is not used; write a .glb")
    stream = rr.RecordingStream("primitivepose")
    stream.save(out)
    overview = gather(paths)
    stream.log("world", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)
    stream.log("world/cloud", rr.Points3D(overview.cloud.points, colors=overview.cloud.colours), static=True)
    stream.log("world/path", rr.LineStrips3D([[pose[:3, 3] for _, _, pose in overview.cameras]]), static=True)
    positions = {path: at for at, path in enumerate(paths)}
    for path, frame, pose in posed_frames(paths):
        stream.reset_time()
        stream.set_time("frame", sequence=positions[path])
        if frame.stamp is not None:
            stream.set_time("stamp", duration=frame.stamp)
        for entity, content in _entities(rr, path, frame, pose).items():
            stream.log(entity, content)
    stream.flush()
    stream.disconnect()


def _entities(rr: Any, path: Path, frame: Frame, camera_to_world: Array) -> dict[str, Any]:
    from scipy.spatial.transform import Rotation

    camera, objects = frame.camera, [obj.transformed(camera_to_world) for obj in frame.objects]
    matrix = camera.matrix
    matrix[:2, 2] += 0.5  # Rerun counts from a pixel's corner.
    entities = {
        "world/camera": rr.Transform3D(translation=camera_to_world[:3, 3], mat3x3=camera_to_world[:3, :3]),
        "world/camera/image": rr.Pinhole(
            image_from_camera=matrix, resolution=(camera.width, camera.height), image_plane_distance=0.1
        ),
        "world/objects": rr.Boxes3D(
            sizes=np.reshape([obj.size for obj in objects], (-1, 3)),
            centers=np.reshape([obj.translation for obj in objects], (-1, 3)),
            quaternions=np.reshape(
                [Rotation.from_matrix(obj.rotation).as_quat() for obj in objects], (-1, 4)
            ),
            colors=np.reshape([object_colour(obj.id) for obj in objects], (-1, 3)).astype(np.uint8),
            labels=[f"{obj.id} {obj.name}" for obj in objects],
        ),
    }
    if "left" in frame.files:
        jpeg = encode_image(load_image(path, frame, "left"), ".jpg", 88)
        entities["world/camera/image/left"] = rr.EncodedImage(contents=jpeg, media_type="image/jpeg")
    if (depth := measured_depth(path, frame)) is not None:
        millimetres = np.where(depth < 65, np.rint(1000 * depth), 0).astype(np.uint16)
        entities["world/camera/image/depth"] = rr.DepthImage(millimetres, meter=1000)
    return entities


if __name__ == "__main__":
    try:
        _record([Path(name) for name in json.load(sys.stdin)], sys.argv[1])
    except UserError as error:
        sys.exit(str(error))
