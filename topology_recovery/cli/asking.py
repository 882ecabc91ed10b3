"""Asking before something that cannot be undone, or that costs hours."""

import sys

import typer

from topology_recovery.errors import StudyError


def confirm(question: str, yes: bool) -> None:
    sys.stdout.flush()
    if not yes and not (sys.stdin.isatty() and typer.confirm(question)):
        raise StudyError("Nothing was done. Add --yes to go ahead without being asked.")
