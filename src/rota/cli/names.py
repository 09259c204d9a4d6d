"""A name that may be a workflow's or a service's."""

from argparse import ArgumentParser, Namespace

from rota.cli.command import Declare, workflow_name
from rota.client.api import Client


def either_name(help: str = "A workflow's or a service's name.", **options: str) -> Declare:
    def declare(parser: ArgumentParser) -> None:
        workflow_name(help, **options)(parser)
        kinds = parser.add_mutually_exclusive_group()
        for kind in ("workflow", "service"):
            words = f"Mean the {kind}, if a workflow and a service share the name."
            kinds.add_argument(f"--{kind}", dest="kind", action="store_const", const=kind, help=words)

    return declare


def is_service(args: Namespace) -> bool:
    return bool((args.kind or Client().get("names", args.name)["kind"]) == "service")
