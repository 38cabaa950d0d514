"""Frames as 3D files."""

from __future__ import annotations

from pathlib import Path

from .dataset.folder import read_manifest
from .dataset.frame import read_frame
from .geometry.errors import UserError
from .report.listing import list_frames
from .report.spatial.overview import choose_scene, gather


def save_3d(
    folder: Path | str, out: Path | str, *, start: int | None = None, blender: Path | str | None = None
) -> Path:
    """Write the coloured cloud, the boxes and the cameras of one scene, in metres in its world frame.

    Args:
        folder: A frame file, or a folder of frames with poses, such as `track` writes.
        out: A .glb, a .blend, or a .rrd, in which Rerun plays the frames. The .blend of one generated frame
            holds its textured scene in place of a cloud.
        start: In a folder of several scenes, the position of any frame of the one to write, from 0. For
            the .blend of a generated set, that frame.
        blender: The Blender that saves a .blend. By default the bpy module.

    Returns:
        `out`.
    """
    out = Path(out)
    suffix = out.suffix.lower()
    if suffix not in (".glb", ".blend", ".rrd"):
        raise UserError(f"cannot write {out}; end its name in .glb, .blend or .rrd")
    listing = list_frames(folder)
    listing.guard.check(out)
    paths = choose_scene(listing, start)
    if suffix == ".blend" and start is not None and _is_generated(listing.paths[start]):
        paths = [listing.paths[start]]
    if suffix == ".glb":
        from .report.spatial.glb import encode_glb

        listing.guard.write(out, encode_glb(gather(paths)))
    elif suffix == ".rrd":
        from .report.spatial.rerun_file import write_rerun

        write_rerun(paths, out)
    elif len(paths) == 1 and _is_generated(paths[0]):
        from .generator.blend_file import save_blend

        save_blend(paths[0], out, blender=blender)
    else:
        from .generator.blender.process import BlenderProcess

        cloud, objects, cameras = gather(paths)
        with BlenderProcess(blender) as process:
            data = process.call("generator.blender.inside.cloud:blend_file", tuple(cloud), objects, cameras)
        listing.guard.write(out, data)
    return out


def _is_generated(path: Path) -> bool:
    return read_manifest(path.parent / "..") is not None and "written_by" not in read_frame(path).extra
