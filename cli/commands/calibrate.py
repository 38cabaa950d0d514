"""`primitivepose calibrate`."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ...geometry.errors import UserError
from ...geometry.units import UNITS
from ..camera_option import CameraCommand, CameraFiles, Rescale
from ..single_camera import RawPhotos, single_rig

if TYPE_CHECKING:
    from ...annotate.solving.calibration import Calibration
    from ...dataset.frame import Frame
    from ...stereo.rectification import Rig

Clicks = dict[str, list[tuple[float, float]]]

_POINT_COUNTS = {
    "--corners": 4,
    "--between": 2,
    "--origin": 1,
    "--x-lines": 0,
    "--y-lines": 0,
    "--z-lines": 0,
}
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_POINT = re.compile(rf"({_NUMBER}),({_NUMBER})")
_IMPLAUSIBLE_HEIGHT = 15.0  # metres


class PointsCommand(CameraCommand):
    """A command whose options for pixels take a row of them: `--between 10,20 30,40`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            option, equals, value = word.partition("=")
            if equals and option in _POINT_COUNTS:
                joined += [option, value]
            elif (
                len(joined) > 1
                and joined[-2] in _POINT_COUNTS
                and re.fullmatch(r"[-+\d.,;eE()\[\]\s]+", word)
            ):
                joined[-1] += f" {word}"
            else:
                joined.append(word)
        return super().parse_args(ctx, joined)


def _pixels(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, show_default=False)


def register(app: typer.Typer) -> None:
    @app.command(cls=PointsCommand)
    def calibrate(
        source: Annotated[
            Path, typer.Argument(metavar="FILE", help="A photo, a .fspy project or fSpy's JSON.")
        ],
        corners: Annotated[
            list[str] | None,
            _pixels("X,Y x4", "A rectangle's corners, in order round it in either direction."),
        ] = None,
        size: Annotated[
            tuple[float, float] | None,
            typer.Option(metavar="W H", help="Its sides: first to second corner, and second to third."),
        ] = None,
        x_lines: Annotated[
            list[str] | None, _pixels("X,Y...", "The ends of two or more edges along x.")
        ] = None,
        y_lines: Annotated[list[str] | None, _pixels("X,Y...", "The same along y.")] = None,
        z_lines: Annotated[list[str] | None, _pixels("X,Y...", "The same for upright edges.")] = None,
        length: Annotated[
            float | None, typer.Option(help="With lines: a known length, for the scale.")
        ] = None,
        between: Annotated[list[str] | None, _pixels("X,Y X,Y", "Its ends, on the table.")] = None,
        upright: Annotated[bool, typer.Option("--upright", help="It rises from the table instead.")] = False,
        origin: Annotated[list[str] | None, _pixels("X,Y", "The origin. Default: its first end.")] = None,
        camera: CameraFiles = None,
        raw: RawPhotos = None,
        rescale: Rescale = False,
        unit: Annotated[
            str | None,
            typer.Option(help="Of --size, --length, or an fSpy file with none: m, cm, mm, in, ft."),
        ] = None,
        up: Annotated[
            str | None, typer.Option(help="The axis that is up in fSpy: x, y, z, -x, -y or -z.")
        ] = None,
        camera_height: Annotated[
            float | None, typer.Option(help="Metres above the table; sets the scale of an fSpy file.")
        ] = None,
        out: Annotated[Path | None, typer.Option(help="Write a frame file that names its photo.")] = None,
    ) -> None:
        """Find a photo's camera from a rectangle, vanishing lines or an fSpy file; print it as a frame."""
        from ...annotate.fspy import read_fspy
        from ...dataset.frame import frame_to_json
        from ...system.files import check_writable

        if out is not None:
            check_writable(out.parent)
        given = zip(_POINT_COUNTS, (corners, between, origin, x_lines, y_lines, z_lines), strict=True)
        clicks = {option: _parse_points(option, " ".join(words)) for option, words in given if words}
        if unit is not None and unit not in UNITS:
            raise UserError(f"the unit {unit!r} is unknown; use one of {', '.join(UNITS)}")
        if source.suffix.lower() in (".fspy", ".json"):
            if clicks or camera or size or length:
                raise UserError(
                    "an fSpy file is a whole calibration; to give points or --camera, name a photo"
                )
            project = read_fspy(source, unit, up, camera_height)
            solved, photo = project.calibration, project.photo or None
        else:
            from ...dataset.images import encode_image, read_image

            if camera_height is not None:
                raise UserError("--camera-height is for fSpy files; --size or --length sets a photo's scale")
            _check_options(clicks, size, length, up)
            image = read_image(source)
            shape = image.shape[1], image.shape[0]
            rig = single_rig(camera, shape, raw, rescale) if camera else None
            solved = _solve(clicks, size or (length or 0,), UNITS[unit or "m"], upright, rig or shape)
            photo = encode_image(rig.undistort(image)) if out and rig and rig.lenses else None
            if solved.height > _IMPLAUSIBLE_HEIGHT and unit is None:
                raise UserError(
                    f"the camera would be {solved.height:.0f} m above the table; give --unit mm, cm or m"
                )
        typer.echo("\n".join([solved.summary(), *(f"note: {note}" for note in solved.notes)]), err=True)
        if out is None:
            typer.echo(frame_to_json(solved.frame()), nl=False)
        else:
            _save(out, solved.frame(), photo or (source if clicks else None))


def _parse_points(option: str, text: str) -> list[tuple[float, float]]:
    bare = re.sub(r"[)\]]\s*,|[()\[\];]", " ", text)
    words = ",".join(part.strip() for part in bare.split(",")).split()
    points = []
    for word in words:
        if not (found := _POINT.fullmatch(word)):
            raise UserError(
                f"{option}: {word[:40]!r} is not a pixel; write X,Y with decimal points, as in 658.5,695"
            )
        points.append((float(found[1]), float(found[2])))
    count = _POINT_COUNTS[option]
    if len(points) != count if count else len(points) % 2:
        raise UserError(f"{option} has {len(points)} point(s); give {count or 'two for each line'}")
    return points


def _check_options(
    clicks: Clicks, size: tuple[float, float] | None, length: float | None, up: str | None
) -> None:
    rectangle = set(clicks) == {"--corners"} and size is not None and length is None
    lines = "--corners" not in clicks and "--between" in clicks and length is not None and size is None
    if not (rectangle or lines):
        raise UserError(
            "a photo needs either --corners with --size, or two of --x-lines, --y-lines and --z-lines "
            "with --length and --between"
        )
    if up is not None:
        raise UserError("--up is for fSpy files; leave it out, since z is always up")


def _solve(
    clicks: Clicks, lengths: tuple[float, ...], metres: float, upright: bool, optics: Rig | tuple[int, int]
) -> Calibration:
    import numpy as np

    from ...annotate.rectangle import solve_rectangle
    from ...annotate.vanishing import AXES, KnownLength, solve_vanishing

    pixels = {option: np.array(points) for option, points in clicks.items()}
    view = optics if isinstance(optics, tuple) else optics.camera
    if not isinstance(optics, tuple):
        pixels = {option: optics.undistort_points(points) for option, points in pixels.items()}
    if "--corners" in pixels:
        return solve_rectangle(pixels["--corners"], np.multiply(lengths, metres), view)
    lines = {axis: pixels[key].reshape(-1, 2, 2) for axis in AXES if (key := f"--{axis}-lines") in pixels}
    (start, end), origin = pixels["--between"], pixels.get("--origin", pixels["--between"])[0]
    return solve_vanishing(lines, KnownLength(start, end, lengths[0] * metres, upright), view, origin)


def _save(out: Path, frame: Frame, photo: bytes | Path | None) -> None:
    """Write the frame with a path to its photo; one given as bytes is written beside it."""
    from ...dataset.files import read_json
    from ...dataset.frame import write_frame
    from ...dataset.photo_header import photo_suffix
    from ...system.files import write_atomically
    from ...system.paths import relative_path

    if out.suffix.lower() != ".json":
        raise UserError(f"cannot write the frame to {out}; end its name in .json")
    if out.exists() and out.stat().st_size:
        old = read_json(out)
        if not isinstance(old, dict) or "calibration" not in old or old.get("objects"):
            raise UserError(f"{out} holds more than a calibration; choose another name")
    if isinstance(photo, bytes):
        data, photo = photo, out.with_name(f"{out.stem}_photo{photo_suffix(photo)}")
        if photo.exists() and not out.exists() and photo.read_bytes() != data:
            raise UserError(f"{photo} is in the way; choose another name for --out")
        write_atomically(photo, data)
    write_frame(out, replace(frame, files={"left": relative_path(photo, out.parent)} if photo else {}))
