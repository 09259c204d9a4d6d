"""Doing runs for a daemon."""

from argparse import Namespace

from rota.cli.command import argument, command, whole_number


@command(
    argument("queue", metavar="QUEUE", help="What workflows name in run_on."),
    argument(
        "--daemon",
        metavar="URL",
        help="The link from `rota pair --worker`. Needed once, and not on the daemon's own computer.",
    ),
    argument(
        "--slots",
        type=whole_number(1000),
        default=4,
        metavar="N",
        help="How many runs it does at once (default: 4).",
    ),
    argument("--name", help="What runs call it. Unset, this computer's name and a number."),
    examples=(
        "rota worker reviews",
        'rota worker reviews --daemon "https://rota.example.com/sign-in#worker=CODE"',
    ),
)
def worker(args: Namespace) -> None:
    """Do the runs of a queue, in the foreground.

    It needs a [temporal] table in this computer's rota.toml, and uses this computer's folders and keys.
    Stopping it interrupts its runs.
    """
    from rota.core import concurrency

    concurrency.run(_work(args))


async def _work(args: Namespace) -> None:
    import logging
    import sys

    from rota.cli.config_files import load_config
    from rota.cli.output import warn
    from rota.cli.prompting import read_secret
    from rota.core.errors import Invalid
    from rota.core.logs import start_logging
    from rota.core.paths import Paths
    from rota.core.values import check_name
    from rota.execution.worker.enrolment import find_daemon
    from rota.execution.worker.main import Worker
    from rota.secrets.keychain import Keychain

    start_logging(logging.StreamHandler())
    for name in filter(None, (args.queue, args.name)):
        check_name(name)
    home = Paths.from_environment()
    config, keychain = load_config(home), Keychain(home)
    if config.temporal is None:
        missing = (
            f'Put a [temporal] table in {home.config_file}, such as one with address = "127.0.0.1:7233".'
        )
        raise Invalid(
            next((str(each) for each in config.problems if each.kind in ("temporal", None)), missing)
        )
    daemon = await find_daemon(home, args.queue, args.daemon)
    await keychain.open()
    if keychain.locked and sys.stdin.isatty():
        await keychain.unlock(read_secret("The keychain's passphrase"))
    elif keychain.locked:
        warn("The keychain is locked, so runs that need its keys will fail. Start the worker in a terminal.")
    await Worker(home, daemon, keychain, args.queue, args.name, args.slots).run(config.temporal)
