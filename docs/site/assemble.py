"""Copies the manual to build/manual, with the changelog and the help of every command."""

import html
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from primitivepose.cli.main import build_app

DOCS = Path(__file__).resolve().parents[1]


def assemble(out: Path) -> None:
    shutil.rmtree(out, ignore_errors=True)
    shutil.copytree(DOCS, out, ignore=shutil.ignore_patterns("*.py"))
    shutil.copy(DOCS.parent / "CHANGELOG.md", out)
    for page in out.glob("*.md"):
        page.write_text(page.read_text("utf-8").replace("](../CHANGELOG.md", "](CHANGELOG.md"), "utf-8")
    with (out / "api/commands.md").open("a", encoding="utf-8") as page:
        print("", *help_lines(get_command(build_app()), "primitivepose"), sep="\n", file=page)


def help_lines(command: Any, name: str) -> Iterator[str]:
    """A section with the usage and the options of a command, or of each command in a group."""
    if hasattr(command, "commands"):
        for word, member in sorted(command.commands.items()):
            yield from help_lines(member, f"{name} {word}")
        return
    context = command.context_class(command, info_name=name)
    usage = " ".join([name, *command.collect_usage_pieces(context)])
    yield f"## {name.partition(' ')[2]}\n\n{command.help.splitlines()[0]}\n\n```\n{usage}\n```\n"
    arguments_first = sorted(command.params, key=lambda each: each.param_type_name != "argument")
    for option, meaning in filter(None, (each.get_help_record(context) for each in arguments_first)):
        yield f"- `{option}`: {html.escape(meaning)}"
    yield ""


if __name__ == "__main__":
    assemble(DOCS.parent / "build/manual")
