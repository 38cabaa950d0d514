"""`primitivepose export-poses`."""

from pathlib import Path
from typing import Annotated

import typer


def register(app: typer.Typer) -> None:
    @app.command("export-poses")
    def command(
        scene: Annotated[Path, typer.Argument(help="A .blend made with the add-on, or with POSE_OBJECTS.")],
        out: Annotated[Path, typer.Option(help="The folder to write into.")],
        blender: Annotated[Path | None, typer.Option(help="Blender's executable, in place of bpy.")] = None,
        only_done: Annotated[bool, typer.Option("--only-done", help="Only photos marked as done.")] = False,
        gt_yml: Annotated[bool, typer.Option("--gt-yml", help="Also the authors' _gt.yml files.")] = False,
    ) -> None:
        """Write a frame file and an overlay image for every annotated photo."""
        from ...annotate.launch import export_poses

        if not export_poses(scene, out, blender=blender, only_done=only_done, gt_yml=gt_yml):
            raise typer.Exit(1)
