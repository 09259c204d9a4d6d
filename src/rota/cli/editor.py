"""Editing a text in the person's own editor, without ever losing what they typed."""

import os
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rota.cli.output import warn
from rota.config.text_files import read_text
from rota.core import programs
from rota.core.errors import Invalid, RotaError


def edit_text(text: str, file_name: str, save: Callable[[str], Any]) -> Any:
    """Return what `save` returns, or None if nothing was changed. `Invalid` text may be edited again."""
    descriptor, draft = tempfile.mkstemp(prefix="rota-", suffix=f"-{file_name}")
    with open(descriptor, "w", encoding="utf-8") as opened:
        opened.write(text)
    settled = False
    try:
        saved = _edit_until_saved(draft, text, save)
        settled = True
        return saved
    finally:
        if not settled and os.path.exists(draft) and Path(draft).read_bytes() != text.encode():
            warn(f"Nothing was saved. Your version is in {draft}")
        else:
            Path(draft).unlink(missing_ok=True)


def _edit_until_saved(draft: str, original: str, save: Callable[[str], Any]) -> Any:
    while True:
        _run_editor(draft)
        try:
            text = read_text(draft)
            return None if text == original else save(text)
        except Invalid as error:
            if not sys.stdin.isatty():
                raise
            warn(str(error), "red")
            if not _wants_another_try():
                raise RotaError("The edit was given up.") from None


def _run_editor(file: str) -> None:
    editor = os.environ.get("VISUAL") or os.environ.get("EDITOR") or "vi"
    # Ctrl-C is the editor's while it runs.
    before = signal.signal(signal.SIGINT, lambda *_: None)
    try:
        exit_code = programs.run(["/bin/sh", "-c", f'{editor} "$1"', "sh", file], cwd=None).returncode
    finally:
        signal.signal(signal.SIGINT, before)
    if exit_code:
        raise RotaError(f"The editor {editor!r} ended with exit code {exit_code}. Set EDITOR to use another.")


def _wants_another_try() -> bool:
    try:
        return not input("Edit it again? [Y/n] ").strip().lower().startswith("n")
    except EOFError:
        return False
