"""What `make run` does once Rota is installed: start the daemon, and on a first start show it working."""

import shlex
import shutil
import sys
from pathlib import Path

from rota.cli.main import main
from rota.cli.output import say
from rota.client.api import Client
from rota.core.paths import Paths

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "disk-space.toml"
AGENT = 'rota add brief --schedule "weekdays at 9am" --workdir ~/notes --prompt "What is due today?"'


def welcome() -> int:
    paths = Paths.from_environment()
    first_start = not paths.database.exists()
    if failure := rota("up"):
        return failure
    if first_start and not Client().get("workflows"):
        run_example(paths)
    rota("jobs")
    say_what_next(Client().get("status")["model"])
    return 0


def rota(*arguments: str) -> int:
    say(f"\n$ rota {shlex.join(arguments)}", "bold")
    return main(list(arguments))


def run_example(paths: Paths) -> None:
    paths.workflow_files.mkdir(mode=0o700, parents=True, exist_ok=True)
    copy = paths.workflow_files / EXAMPLE.name
    if not copy.exists():
        shutil.copyfile(EXAMPLE, copy)
        Client().post("reload")
        say(f"\nAdded an example, {copy}. `rota remove {EXAMPLE.stem}` removes it.")
        rota("trigger", EXAMPLE.stem, "--wait")


def say_what_next(model: str | None) -> None:
    if not shutil.which("rota"):
        say("\nTo have the rota command in this shell:\n")
        say(f'  export PATH="$PATH":{shlex.quote(str(Path(sys.executable).parent))}', "bold")
    if model:
        say(f"\nPrompts run on {model}. To schedule an agent:\n")
    else:
        say("\nTo schedule an agent, export ANTHROPIC_API_KEY, OPENAI_API_KEY or GEMINI_API_KEY, and then:\n")
    say(f"  mkdir -p ~/notes\n  {AGENT}", "bold")
    say("\nFor a local model server, which needs no key, add --model http://127.0.0.1:8080/v1")
    say("`rota --help` lists the commands, and `rota down` stops the daemon.")


if __name__ == "__main__":
    sys.exit(welcome())
