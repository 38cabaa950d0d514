"""`primitivepose evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from ...geometry.errors import UserError
from ...system.files import check_writable

_POSES, _STEREO = "Brégier's protocol", "Stereo"
_OWN_STARTS = (b'{\n "mean_iou"', b'{\n "stereo"', b"<!doctype html")


def register(app: typer.Typer) -> None:
    @app.command()
    def evaluate(
        truth: Annotated[
            Path, typer.Argument(metavar="TRUTH", help="Frames, a BOP or Siléane set, or _gt.yml files.")
        ],
        predicted: Annotated[
            list[Path],
            typer.Argument(metavar="PREDICTED...", help="The same, or results files. Several are compared."),
        ],
        json: Annotated[Path | None, typer.Option(metavar="FILE", help="Write all figures here.")] = None,
        html: Annotated[
            Path | None, typer.Option(metavar="FILE", help="Write a page with curves and the worst frames.")
        ] = None,
        cap: Annotated[
            bool, typer.Option("--cap", help="Keep a frame's 2n + 2 best predictions, for n true objects.")
        ] = False,
        min_score: Annotated[float | None, typer.Option(help="Drop predictions with a lower score.")] = None,
        pose_occlusion: Annotated[
            float, typer.Option(help="More occluded instances need not be found.", rich_help_panel=_POSES)
        ] = 0.5,
        pose_threshold: Annotated[
            float,
            typer.Option(help="A right pose is within this share of the diameter.", rich_help_panel=_POSES),
        ] = 0.1,
        sensor: Annotated[
            str | None, typer.Option(metavar="NAME", help="The camera of a BOP set that has several.")
        ] = None,
        stereo_frames: Annotated[
            int,
            typer.Option(help="Score the frames' disparities on at most so many.", rich_help_panel=_STEREO),
        ] = 200,
        disparity: Annotated[
            bool,
            typer.Option("--disparity", help="PREDICTED holds only disparity maps.", rich_help_panel=_STEREO),
        ] = False,
        mask: Annotated[
            Path | None,
            typer.Option(metavar="FILE", help="White where one map is scored.", rich_help_panel=_STEREO),
        ] = None,
        disparity_scale: Annotated[
            float | None,
            typer.Option(help="Pixels per unit of PNG maps that carry no scale.", rich_help_panel=_STEREO),
        ] = None,
    ) -> None:
        """Score predicted boxes, poses and disparities against the truth."""
        from ...evaluation import compare
        from ...evaluation.disparity import MAP_SUFFIXES
        from ...evaluation.summary import to_dict, write_json
        from ...evaluation.tables import to_text
        from ..progress import frame_progress

        methods = {str(path): path for path in predicted}
        for option, out, wrong in (("--json", json, ".html"), ("--html", html, ".json")):
            if out is not None and out.suffix.lower() == wrong:
                raise UserError(f"{option} is given {out}; end its name in .{option[2:]}")
        for out in filter(None, (json, html)):
            _check_output(out, [truth, *predicted])
        if disparity or any(path.suffix.lower() in MAP_SUFFIXES for path in (truth, *predicted)):
            if html is not None:
                raise UserError("the page shows boxes, and these are disparity maps; leave out --html")
            _evaluate_maps(truth, methods, json, mask, disparity_scale)
            return
        if mask is not None or disparity_scale is not None:
            raise UserError("--mask and --disparity-scale are for disparity maps; add --disparity")

        with frame_progress() as show:
            results = compare(
                truth,
                methods,
                cap=cap,
                min_score=min_score,
                pose_occlusion=pose_occlusion,
                pose_threshold=pose_threshold,
                stereo_frames=stereo_frames,
                sensor=sensor,
                on_progress=show,
            )
        if json is not None:
            write_json(json, to_dict(results))
        print(to_text(results))
        if html is not None:
            from ...report.evaluation_page import write_evaluation_page

            print(f"\n{write_evaluation_page(html, results)}")


def _check_output(out: Path, inputs: list[Path]) -> None:
    """Among the inputs, only an earlier result may be replaced."""
    if out.is_dir():
        raise UserError(f"{out} is a folder; give the name of a file to write")
    check_writable(out.parent)
    if out.is_file() and any(out.resolve().is_relative_to(path.resolve()) for path in inputs):
        with out.open("rb") as file:
            if not file.read(32).lower().startswith(_OWN_STARTS):
                raise UserError(f"{out} is one of the files being scored; give another name to write to")


def _evaluate_maps(
    truth: Path, methods: dict[str, Path], json: Path | None, mask: Path | None, scale: float | None
) -> None:
    from dataclasses import asdict

    from ...evaluation.disparity import evaluate_disparity
    from ...evaluation.summary import write_json
    from ...evaluation.tables import stereo_table

    scores = {name: evaluate_disparity(truth, path, mask=mask, scale=scale) for name, path in methods.items()}
    if json is not None:
        figures = {name: {"stereo": asdict(one)} for name, one in scores.items()}
        write_json(json, next(iter(figures.values())) | ({"methods": figures} if len(figures) > 1 else {}))
    print(stereo_table(scores))
