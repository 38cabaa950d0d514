"""`primitivepose calibrate`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from ...geometry.errors import UserError
from ..camera_option import CameraCommand, CameraFiles, Rescale

_PIXEL_OPTIONS = ("--corners", "--between", "--origin", "--x-lines", "--y-lines", "--z-lines")
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
_POINT = re.compile(rf"({_NUMBER}),({_NUMBER})")

RectifiedPhotos = Annotated[
    bool | None,
    typer.Option(
        "--rectified/--raw",
        help="Whether the photos are free of lens distortion. Default: raw for one camera's calibration, "
        "rectified for a stereo pair's.",
    ),
]


class PointsCommand(CameraCommand):
    """A command whose options for pixels take a row of them: `--between 10,20 30,40`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        joined: list[str] = []
        for word in args:
            option, equals, value = word.partition("=")
            if equals and option in _PIXEL_OPTIONS:
                joined += [option, value]
            elif (
                len(joined) > 1
                and joined[-2] in _PIXEL_OPTIONS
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
        rectified: RectifiedPhotos = None,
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
        from ..._calibrating import calibrate
        from ...dataset.frame import frame_to_json

        solved = calibrate(
            source,
            corners=_parse_points("--corners", corners, 4),
            size=size,
            x_lines=_parse_points("--x-lines", x_lines),
            y_lines=_parse_points("--y-lines", y_lines),
            z_lines=_parse_points("--z-lines", z_lines),
            length=length,
            between=_parse_points("--between", between, 2),
            upright=upright,
            origin=_parse_points("--origin", origin, 1)[0] if origin else None,
            camera=camera or None,
            rectified=rectified,
            rescale=rescale,
            unit=unit,
            up=up,
            camera_height=camera_height,
            out=out,
        )
        typer.echo("\n".join([solved.summary(), *(f"note: {note}" for note in solved.notes)]), err=True)
        if out is None:
            typer.echo(frame_to_json(solved.frame()), nl=False)


def _parse_points(option: str, words: list[str] | None, count: int | None = None) -> Any:
    """`count` pixels, or without a count any number of lines; None for an option that was not given."""
    if not words:
        return None
    bare = re.sub(r"[)\]]\s*,|[()\[\];]", " ", " ".join(words))
    points = []
    for word in ",".join(part.strip() for part in bare.split(",")).split():
        if not (found := _POINT.fullmatch(word)):
            raise UserError(
                f"{option}: {word[:40]!r} is not a pixel; write X,Y with decimal points, as in 658.5,695"
            )
        points.append((float(found[1]), float(found[2])))
    if len(points) != count if count else len(points) % 2:
        raise UserError(f"{option} has {len(points)} point(s); give {count or 'two for each line'}")
    return points if count else list(zip(points[::2], points[1::2], strict=True))
