"""The command line that runs a task's program in the sandbox."""

from collections.abc import Sequence

from rota.core.protocol.spec import Spec
from rota.sandbox import isolation
from rota.sandbox.isolation import trouble as trouble
from rota.sandbox.mounts import lay_out
from rota.sandbox.scanning import Survey, ground_of, survey


def enclose(argv: Sequence[str], spec: Spec) -> tuple[list[str], dict[str, str]]:
    """The argv and the whole environment that run `argv` in the sandbox. Start it in `spec.folder`."""
    return enclose_surveyed(argv, spec, survey(ground_of(spec)), new_session=True)


def enclose_surveyed(
    argv: Sequence[str], spec: Spec, surveyed: Survey, *, new_session: bool
) -> tuple[list[str], dict[str, str]]:
    """A caller that gives it a session needs no other, and can tell by its process group when all is gone."""
    layout = lay_out(spec, surveyed)
    return [*isolation.command(layout, new_session=new_session), *argv], layout.variables
