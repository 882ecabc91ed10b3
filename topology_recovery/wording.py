"""Putting lists, counts and other people's text into messages."""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path


def printable(text: str) -> str:
    """Control codes and line breaks are spelled out, so they can neither hide nor forge a line."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def command(name: str, folder: Path | str) -> str:
    """Ready to paste into a shell, whatever the folder is called."""
    return shlex.join(["topology-recovery", name, str(folder)])


def some(names: Iterable[object], most: int | None = 5) -> str:
    """The first `most` names and the number of the rest. With None, all of them."""
    listed = [str(name) for name in names]
    rest = len(listed) - len(listed[:most])
    return ", ".join(listed[:most]) + (f" and {rest:,} more" if rest else "")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def titled(title: str, lines: Sequence[str]) -> list[str]:
    """An indented passage after a blank line, or nothing if it is empty."""
    return ["", title, *(f"  {line}" for line in lines)] if lines else []
