"""Work in the background."""

from collections.abc import Awaitable, Callable

from textual.dom import DOMNode


def start_worker(
    owner: DOMNode, work: Callable[[], Awaitable[None]], *, replacing: str | None = None
) -> None:
    """It ends when its owner does, or when other work is started `replacing` the same name."""

    async def do() -> None:
        await work()

    # Given a function, Textual leaves no coroutine unawaited if it is cancelled first. Its hints lack that.
    owner.run_worker(do, group=replacing or "default", exclusive=bool(replacing))  # type: ignore[arg-type]
