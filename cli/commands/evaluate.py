"""`primitivepose evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

from ...geometry.errors import UserError
from ..flags import as_flags

_POSES, _STEREO = "Brégier's protocol", "Stereo"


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
            Path | None,
            typer.Option(
                metavar="FILE", help="Write a page with curves and the worst frames, and a gallery."
            ),
        ] = None,
        gallery: Annotated[
            bool, typer.Option(help="With --html, write a gallery for each method into FILE_files.")
        ] = True,
        cap: Annotated[
            bool, typer.Option("--cap", help="Keep a frame's 2n + 2 best predictions, for n true objects.")
        ] = False,
        min_score: Annotated[float | None, typer.Option(help="Drop predictions with a lower score.")] = None,
        min_visible: Annotated[
            float, typer.Option(help="Leave out true objects of which a smaller fraction shows.")
        ] = 0.1,
        any_camera: Annotated[
            bool, typer.Option("--any-camera", help="Score predictions whose camera is not the true one.")
        ] = False,
        pose_occlusion: Annotated[
            float, typer.Option(help="More occluded instances need not be found.", rich_help_panel=_POSES)
        ] = 0.5,
        pose_threshold: Annotated[
            float,
            typer.Option(
                help="A right pose is within this fraction of the diameter.", rich_help_panel=_POSES
            ),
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
        """Score predicted boxes, poses, masks, tracks and disparities against the truth."""
        from ...dataset.outputs import OutputGuard
        from ...evaluation import Settings, compare
        from ...evaluation.disparity import MAP_SUFFIXES
        from ...evaluation.summary import to_dict, to_json
        from ...evaluation.tables import to_text
        from ..progress import show_progress

        methods = {str(path): path for path in predicted}
        for option, out, wrong in (("--json", json, ".html"), ("--html", html, ".json")):
            if out is not None and out.suffix.lower() == wrong:
                raise UserError(f"{option} is given {out}; end its name in .{option[2:]}")
        if html is None and not gallery:
            raise UserError("--no-gallery is for the page; give --html, or leave it out")
        guard = OutputGuard("evaluate", [truth, *predicted, mask])
        guard.check(json, html)
        if disparity or any(path.suffix.lower() in MAP_SUFFIXES for path in (truth, *predicted)):
            settings = Settings(
                cap, min_score, pose_occlusion, pose_threshold, stereo_frames, sensor, min_visible, any_camera
            )
            given = [key for key, value in vars(settings).items() if value != getattr(Settings, key)]
            if html is not None or given:
                option = given[0].replace("_", "-") if given else "html"
                raise UserError(f"--{option} is for frames, and these are disparity maps; leave it out")
            figures, table = _score_maps(truth, methods, mask, disparity_scale)
            if json is not None:
                guard.write(json, to_json(figures))
            print(table)
            return
        if mask is not None or disparity_scale is not None:
            raise UserError("--mask and --disparity-scale are for disparity maps; add --disparity")

        with show_progress() as show:
            results = compare(
                truth,
                methods,
                cap=cap,
                min_score=min_score,
                min_visible=min_visible,
                any_camera=any_camera,
                pose_occlusion=pose_occlusion,
                pose_threshold=pose_threshold,
                stereo_frames=stereo_frames,
                sensor=sensor,
                on_progress=show,
            )
        if json is not None:
            guard.write(json, to_json(to_dict(results)))
        print(as_flags(to_text(results)))
        if html is not None:
            from ...report.evaluation_page import write_evaluation_page
            from ...system.machine import usable_cores

            with show_progress() as show:
                write_evaluation_page(
                    html, results, gallery=gallery, workers=usable_cores(), on_progress=show
                )
            print(f"\n{html}")


def _score_maps(
    truth: Path, methods: dict[str, Path], mask: Path | None, scale: float | None
) -> tuple[dict[str, Any], str]:
    """The figures, and their table."""
    from ...evaluation.disparity import evaluate_disparity
    from ...evaluation.tables import stereo_table

    scores = {name: evaluate_disparity(truth, path, mask=mask, scale=scale) for name, path in methods.items()}
    figures = {name: {"stereo": vars(one)} for name, one in scores.items()}
    several = {"methods": figures} if len(figures) > 1 else {}
    return next(iter(figures.values())) | several, str(stereo_table(scores))
