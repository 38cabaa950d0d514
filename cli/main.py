"""Entry point: finds the commands and turns a user's mistake into one line."""

from __future__ import annotations

import atexit
import gc
import importlib
import io
import logging
import os
import pkgutil
import sys
from typing import Annotated, Any

import typer

from .. import __version__
from ..geometry.errors import UserError, describe_os_error
from ..system.tuning import keep_freed_memory
from . import commands
from .flags import FlagFormatter, as_flags

# Click's, which Typer does not export and whose module moves between its releases.
_UsageError: Any = typer.BadParameter.__base__


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"primitivepose {__version__}")
        raise typer.Exit


def build_app(wanted: str | None = None) -> typer.Typer:
    """The command line; with the name of a command, only that one is imported."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)

    @app.callback()
    def primitivepose(
        version: Annotated[
            bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
        ] = False,
    ) -> None:
        """Oriented 3D boxes round unseen objects: generate data, annotate, detect and evaluate."""

    modules = {
        module.name.replace("_", "-").rstrip("-"): module.name
        for module in pkgutil.iter_modules(commands.__path__)
    }
    for name in [modules[wanted]] if wanted in modules else modules.values():
        importlib.import_module(f"{commands.__name__}.{name}").register(app)
    return app


def main() -> None:
    # OpenCV would print its own account of a damaged file before our one line.
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # for paths that the terminal cannot spell
    if "--help" in sys.argv:
        gc.disable()  # Help is nearly all imports, which leave nothing to collect.
        atexit.register(gc.freeze)
    keep_freed_memory()
    notes = logging.StreamHandler()
    notes.setFormatter(FlagFormatter())
    logging.getLogger("primitivepose").addHandler(notes)
    try:
        app = build_app(sys.argv[1] if len(sys.argv) > 1 else None)
        sys.exit(app(prog_name="primitivepose", standalone_mode=False))
    except _UsageError as error:
        if cause := " ".join(error.format_message().split()).rstrip("."):  # Empty once the help is shown.
            command = error.ctx.command_path if error.ctx else "primitivepose"
            print(f"error: {cause}{'' if cause[-1] == '?' else '.'} See `{command} --help`.", file=sys.stderr)
        sys.exit(error.exit_code)
    except typer.Abort as error:
        sys.exit(f"error: stopped early: {error.__cause__ or 'aborted'}")
    except UserError as error:
        sys.exit(f"error: {as_flags(str(error))}")
    except OSError as error:
        sys.exit(f"error: {describe_os_error(error)}")
    except MemoryError:
        sys.exit("error: there is not enough memory; use smaller images or fewer workers")


if __name__ == "__main__":
    main()
