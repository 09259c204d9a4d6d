"""The scripts that command lines would run, as far as their words show."""

import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from glob import glob
from itertools import groupby, pairwise
from string import Template

_INTERPRETER = r"(ba|da|z|k|fi)?sh|python[\d.]*|node|deno|bun|ruby|perl|php|lua|Rscript|source|\."
_WRAPPERS = frozenset({"env", "exec", "nice", "nohup", "sudo", "time", "if", "then", "else", "do", "!", "{"})
_SUFFIXES = (".sh", ".bash", ".zsh", ".fish", ".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".pl", ".php")
# These run nothing that they are given.
_READERS = r"test|\[\[?|cat|head|tail|e?grep|pgrep|wc|ls|stat|du|cmp|diff|jq|echo|printf|(md5|sha\d*)sum"
_SYSTEM = ("/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/", "/usr/lib/", "/usr/share/")
_MOST_SCRIPT_BYTES = 64 * 1024
_OWN_FOLDER = r"\$\(dirname [^)]*\)|\$\{0%/\*\}"
# A comment, or a lone star that no loop goes over: a product, or the last pattern of a `case`.
_NO_PATH = r"(?m)^[ \t]*(#|//).*|(?<!\bin )(?<![^\s|(])\*+(?![^\s)])"


def command_line(command: str | Sequence[str]) -> str:
    return command if isinstance(command, str) else shlex.join(command)


def scripts_of(commands: Iterable[tuple[str | Sequence[str], str]]) -> set[str]:
    """Given each command with its folder. A script counts whether or not it exists yet; data does not."""
    found = {script for command, folder in commands for script in _scripts_in(command, folder)}
    return {path for script in found if (path := script if "/" in script else shutil.which(script))}


def folders_of(command: str | Sequence[str], folder: str) -> Iterator[str]:
    """Those that it enters, with `cd` or with the -C of make, git and the like."""
    for words in _simple_commands(command) if isinstance(command, str) else [list(command)]:
        if words[0] == "cd" and words[1:]:
            folder = _path(words[-1], folder)
            yield folder
        for before, word in pairwise(words):
            if before == "-C" and os.path.isdir(_path(word, folder)):
                yield _path(word, folder)
            elif re.fullmatch(r"-[a-z]*c", before) and re.fullmatch(_INTERPRETER, os.path.basename(words[0])):
                yield from folders_of(word, folder)


def with_scripts(
    command: str | Sequence[str], folder: str, variables: Mapping[str, str]
) -> Iterator[tuple[str, str]]:
    """Its line, then the text of each script or Makefile that it leads to, with where that may start."""
    ahead, seen = [(command_line(command), folder)], set()
    while ahead:
        text, folder = ahead.pop()
        text = Template(text).safe_substitute(variables)
        yield text, folder
        starts = [folder, *folders_of(text, folder)]
        for script in sorted({*scripts_of([(text, folder)]), *_makefiles(text, starts)}):
            if script not in seen and (inner := _text_of(script)):
                seen.add(script)
                ahead += [(inner, start) for start in dict.fromkeys([*starts, os.path.dirname(script)])]


def _makefiles(line: str, starts: list[str]) -> Iterator[str]:
    for words in _simple_commands(line):
        if any(os.path.basename(word) in ("make", "gmake") for word in words):
            given = [word for before, word in pairwise(words) if before in ("-f", "--file")]
            for name in given or ("GNUmakefile", "makefile", "Makefile"):
                yield from (_path(name, start) for start in starts)


def _text_of(script: str) -> str:
    """Empty for a compiled program, or one that came with the system."""
    if script.startswith(_SYSTEM) or not os.path.isfile(script):
        return ""
    try:
        with open(script, "rb") as file:
            text = os.fsdecode(file.read(_MOST_SCRIPT_BYTES))
    except OSError:
        return ""
    if "\0" in text:
        return ""
    text = re.sub(_NO_PATH, "", text).replace("$(HOME)", "$HOME")
    return re.sub(_OWN_FOLDER, lambda _: os.path.dirname(script), text)


def paths_of(line: str, folder: str) -> Iterator[str]:
    """All that it might take code from. Any program can have an option for that, so any word counts."""
    commands = _simple_commands(line)
    runs_input = any(
        re.fullmatch(f"{_INTERPRETER}|eval|xargs", os.path.basename(word))
        for words in commands
        for word in words
        if word != "."
    )
    starts = [folder, *folders_of(line, folder)]
    for words in commands:
        text = " ".join(words)
        if re.fullmatch(_READERS, words[0]) and not (runs_input or re.search(r"\$\(|`", text)):
            continue
        parts = re.findall(r"[^\s;&|()<>`'\"=:,]+", text)
        glued = [part[at:] for part in parts if re.match(r"-\w", part) for at in range(2, len(part))]
        values = [word.partition("=")[2] for word in words]  # Whole, since a path may have a space.
        for word in filter(None, dict.fromkeys([*words, *values, *parts, *glued])):
            for path in (_path(word, start) for start in starts):
                yield path
                if word in words or "/" in word:  # Not the star of a quoted "select * from".
                    yield from sorted(glob(path))


def _scripts_in(command: str | Sequence[str], folder: str) -> Iterator[str]:
    for words in _simple_commands(command) if isinstance(command, str) else [list(command)]:
        if words[0] == "cd" and words[1:]:
            folder = _path(words[-1], folder)
        else:
            yield from _scripts(words, folder)


def _simple_commands(line: str) -> list[list[str]]:
    line = line.replace("\\\n", "")
    words = re.findall(r"[;&|()`\n]|[^\s;&|()`'\"]+", line)
    if re.search(r"['\"\\]", line):  # The lexer is slow, and only quoting needs it.
        lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()`\n")
        lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
        with suppress(ValueError):  # An apostrophe in a comment or a here-document.
            words = list(lexer)
    return [
        list(run) for is_words, run in groupby(words, lambda word: bool(word.strip(";&|()`\n"))) if is_words
    ]


def _scripts(words: list[str], folder: str) -> Iterator[str]:
    program_next, script_next = True, False
    for before, word in zip(["", *words], words, strict=False):
        if word.startswith("-") or (program_next and (word in _WRAPPERS or "=" in word)):
            continue
        if script_next and re.fullmatch(r"-[a-z]*c", before):
            yield from _scripts_in(word, folder)
        elif program_next and "/" not in word:
            yield word
        else:
            path = _path(word, folder)
            runs = program_next or script_next or word.endswith(_SUFFIXES) or os.access(path, os.X_OK)
            if runs and not os.path.isdir(path):
                yield path
        program_next, script_next = False, bool(re.fullmatch(_INTERPRETER, os.path.basename(word)))


def _path(word: str, folder: str) -> str:
    return os.path.normpath(os.path.join(folder, os.path.expanduser(re.sub(r"^\$\{?HOME\b\}?", "~", word))))
