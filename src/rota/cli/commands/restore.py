"""Going back to a backup."""

from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path

from rota.cli.command import JSON, argument, command
from rota.cli.output import report
from rota.core import concurrency
from rota.core.clock import Clock
from rota.core.errors import Invalid, Refused
from rota.core.paths import Paths
from rota.core.text import count
from rota.engine import restoring
from rota.server.main import hold_lock


@command(
    argument("file", metavar="FILE", nargs="?", help="A file that `rota backup` made."),
    argument("--empty", action="store_true", help="Start with no history, if there is no backup."),
    JSON,
    examples=("rota restore ~/backups/rota-monday.db", "rota restore --empty"),
)
def restore(args: Namespace) -> None:
    """Replace the database with a backup, while the daemon is down.

    The present database is kept. Every device, passkey and worker is signed out. Due times since the backup
    are skipped, and events since then wait for your yes, because they may have run already.
    """
    if bool(args.file) == args.empty:
        raise Invalid("Give either a backup's FILE or --empty.")
    paths, backup = Paths.from_environment(), Path(args.file).expanduser().absolute() if args.file else None
    paths.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    with hold_lock(paths.lock, if_held=Refused("Rota is running. Stop it with `rota down`, then restore.")):
        done = concurrency.run(restoring.restore(paths, backup, Clock()))
    words = "\n".join(_say(backup, done))
    report(args, {"words": words, "kept": done.kept and str(done.kept)})


def _say(backup: Path | None, done: restoring.Restored) -> Iterator[str]:
    yield f"Restored {backup}." if backup else "Made an empty database."
    if done.kept:
        tasks = f", with the folders of {count(done.later_tasks, 'later task')}," if done.later_tasks else ""
        yield f"What it replaced{tasks} is kept in {done.kept}."
    yield "Every device, passkey and worker is signed out. `rota pair` signs each in again."
    if backup:
        yield "Due times since the backup will be skipped, and events since then will wait in `rota needs`."
    if done.interrupted:
        yield f"Recorded {count(done.interrupted, 'unfinished run')} in the backup as interrupted."
    if not done.spend_known:
        yield "Today's spend is not known, so each day_cost that you set counts as reached until tomorrow."
    if not done.pauses_known:
        yield "Pauses since the backup are not known. Check `rota jobs`."
    yield "Start Rota with `rota up`."
