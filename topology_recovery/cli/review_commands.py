"""The reviewer's commands, and their help."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from topology_recovery.errors import StudyError
from topology_recovery.wording import printable

app = typer.Typer()

ReleaseFolder = Annotated[
    Path, Argument(metavar="RELEASE", help="A release's folder, or a study for its latest.")
]


def _show(lines: Iterable[str]) -> None:
    try:
        for line in lines:
            print(printable(line), flush=True)
    except StudyError as error:
        raise StudyError(printable(str(error))) from None


@app.command()
def explain(
    folder: Annotated[Path, Argument(metavar="DIR", help="A study, or a release alone.")],
    number_id: Annotated[
        str, Argument(metavar="NUMBER_ID", help="From the report. A prefix, or none, lists ids.")
    ] = "",
) -> None:
    """Trace a number of the report to its files, settings, models, code and runs."""
    from topology_recovery.release.library import open_release
    from topology_recovery.review.explain import explain

    _show(explain(open_release(folder), number_id))


@app.command()
def verify(folder: ReleaseFolder) -> None:
    """Check a release's hashes, and recompute its results from its own tables."""
    from topology_recovery.release.library import open_release

    release = open_release(folder)
    from topology_recovery.review.verify import Verification

    verification = Verification(release)
    _show(verification.lines())
    if not verification.holds:
        raise typer.Exit(1)


@app.command()
def diff(
    old: ReleaseFolder,
    new: ReleaseFolder,
    everything: Annotated[bool, Option("--all", help="List every file and number.")] = False,
) -> None:
    """Show what changed from one release to another, and why."""
    from topology_recovery.release.library import open_release
    from topology_recovery.review.diff import diff

    _show(diff(open_release(old), open_release(new), everything))
