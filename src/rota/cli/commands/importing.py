"""Bringing jobs over from another scheduler."""

import os
import sys
from argparse import Namespace
from contextlib import suppress
from typing import TYPE_CHECKING

from rota.cli.command import JSON, UsageError, argument, command
from rota.cli.output import print_json, print_rows, say, warn
from rota.client.api import Client
from rota.client.http import NoDaemon
from rota.core.text import count, printable

if TYPE_CHECKING:
    from rota.cli.importers.entries import ImportedFile
    from rota.cli.importers.planning import Plan

_NEXT_STEP = {
    "workflow": "Turn the old scheduler off, then run `rota resume NAME` or `rota resume --all`.",
    "service": "Stop each service's old copy, then run `rota start NAME`.",
}


@command(
    argument("file", metavar="FILE", help="A crontab or a harness.toml, or - for standard input."),
    argument("--dry-run", action="store_true", help="Print the TOML, and write nothing."),
    argument("--agent", metavar="NAME", help="The agent for a harness that names none (claude-code)."),
    argument("--system", action="store_true", help="The crontab has a user before each command."),
    JSON,
    examples=("crontab -l | rota import -", "rota import ~/.config/harness/harness.toml --dry-run"),
)
def import_(args: Namespace) -> int:
    """Bring in the jobs of a crontab or a harness.toml, paused.

    Importing again adds only what is new. An entry with a mistake is printed as `FILE:LINE: ...` and makes
    it exit with 1, and the others are still imported.
    """
    from rota.cli.config_files import load_config
    from rota.cli.importers.planning import plan
    from rota.config.saving import create
    from rota.core.paths import Paths
    from rota.schedule.zones import LocalZone

    paths = Paths.from_environment()
    planned = plan(_read(args), paths, load_config(paths), LocalZone().current())
    if planned.new and not args.dry_run:
        for table in planned.new:
            create(table.path, table.toml)
        with suppress(NoDaemon):
            Client().post("reload")
    if args.json:
        _print_json(planned)
    else:
        _show(planned, dry_run=args.dry_run)
    return 1 if planned.problems else 0


def _read(args: Namespace) -> "ImportedFile":
    from rota.cli.importers.crontab import read_crontab
    from rota.cli.importers.harness import read_harness
    from rota.cli.importers.planning import is_harness
    from rota.cli.prompting import read_input
    from rota.config.text_files import MIB, read_text

    if args.file == "-":
        file, text = "standard input", read_input()
    else:
        file, text = args.file, read_text(args.file, MIB)
    if not is_harness(file, text):
        return read_crontab(file, text, system=args.system)
    if args.system:
        raise UsageError(f"--system is for a crontab, and {file} is a harness.toml. Leave it out.")
    return read_harness(file, text, folder=os.path.dirname(os.path.abspath(file)), agent=args.agent)


def _print_json(planned: "Plan") -> None:
    from msgspec import to_builtins

    new = [each._asdict() | {"path": str(each.path)} for each in planned.new]
    present = [each._asdict() for each in planned.present]
    print_json(to_builtins(planned._asdict() | {"new": new, "present": present}))


def _show(planned: "Plan", *, dry_run: bool) -> None:
    if not dry_run:
        rows = [[each.name, each.when] for each in planned.new]
        print_rows([*rows, *([each.name, "already imported"] for each in planned.present)])
    elif planned.new:
        toml = "\n".join(each.toml for each in planned.new)
        print(printable(toml) if sys.stdout.isatty() else toml, end="")
    for note in planned.notes:
        warn(f"{note.file}:{note.line}: note: {note.message}", "yellow")
    for problem in planned.problems:
        warn(str(problem), "red")
    # Only the TOML goes to standard output in a dry run, so that it can be saved.
    (warn if dry_run else say)(_summary(planned, dry_run=dry_run))


def _summary(planned: "Plan", *, dry_run: bool) -> str:
    kinds = {
        kind: number for kind in _NEXT_STEP if (number := sum(each.kind == kind for each in planned.new))
    }
    what = " and ".join(count(number, kind) for kind, number in kinds.items())
    verb = "Would import" if dry_run else "Imported"
    sentences = [f"{verb} {what}, paused." if what else f"{verb} nothing."]
    if planned.present:
        sentences.append(f"Rota has {count(len(planned.present), 'entry', 'entries')} already.")
    if planned.problems:
        sentences.append(f"Correct {count(len(planned.problems), 'mistake')} and import again for the rest.")
    return "\n".join([" ".join(sentences), *(_NEXT_STEP[kind] for kind in kinds if not dry_run)])
