"""The commands that look after a study over time."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from topology_recovery.study import Study

app = typer.Typer()

Folder = Annotated[Path, Argument(metavar="DIR", help="The study's folder.")]
Yes = Annotated[bool, Option("--yes", help="Go ahead without being asked.")]


@app.command()
def status(folder: Folder) -> None:
    """Show what is out of date and why, and what a run would do."""
    study = Study.open(folder)
    from topology_recovery.cli.status import print_status

    print_status(study)


@app.command()
def refit(folder: Folder) -> None:
    """Fit the projection, topics, types and stages again, and compare old with new."""
    study = Study.open(folder)
    from topology_recovery.cli.fits import refit

    refit(study)


@app.command()
def import_fits(
    folder: Folder,
    other: Annotated[Path, Argument(metavar="FROM", help="The study that has the fits.")],
) -> None:
    """Take over another study's fits, so that both share one space and one set of stages."""
    studies = Study.open(folder), Study.open(other)
    from topology_recovery.cli.fits import import_fits

    import_fits(*studies)


@app.command()
def prune(
    folder: Folder,
    keep: Annotated[int, Option(min=1, help="The newest releases to keep.")] = 12,
    yes: Yes = False,
) -> None:
    """Delete old releases."""
    study = Study.open(folder)
    from topology_recovery.cli.prune import prune

    prune(study, keep, yes)


@app.command()
def forget(
    folder: Folder,
    username: Annotated[str, Argument(metavar="USERNAME", help="Or their id in the explorer.")],
    yes: Yes = False,
    in_advance: Annotated[
        bool, Option("--in-advance", help="Accept a name that the study does not hold yet.")
    ] = False,
) -> None:
    """Erase a person from the study, and keep them out."""
    study = Study.open(folder)
    from topology_recovery.cli.forget import forget

    forget(study, username, yes, in_advance)
