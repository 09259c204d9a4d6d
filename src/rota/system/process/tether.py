"""Making a child's session end with this process, however this process dies."""

from collections.abc import Sequence

# The session's other groups are found in /proc, where there is one. The watcher's own group goes last.
_WATCH = """end_other_groups() {
    for status in /proc/[0-9]*/stat; do
        read -r fields <"$status" && set -- ${fields##*) } && [ "$4" = $$ ] && [ "$3" != $$ ] &&
            kill -s KILL -- "-$3"
    done
}
( (trap '' HUP INT TERM; read -r _ <&3; kill -s KILL $$; end_other_groups; kill -s KILL -- -$$) \\
    >/dev/null 2>&1 & )
exec "$@" 3<&-"""


def tethered(argv: Sequence[str], fifo: str | None = None) -> list[str]:
    """The child must lead its session, and this process alone must hold the pipe open for writing.

    The pipe is its standard input, or `fifo` for a child that needs its input for something else.
    """
    take_the_pipe = 'exec 3<"$0"' if fifo else "exec 3<&0 </dev/null"
    return ["/bin/sh", "-c", f"{take_the_pipe}\n{_WATCH}", fifo or "rota", *argv]
