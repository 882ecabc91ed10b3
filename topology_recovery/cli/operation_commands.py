"""The commands that look after a study over time."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from topology_recovery.cli.asking import confirm
from topology_recovery.study import Study
from topology_recovery.wording import command, titled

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
    from topology_recovery.operations.fits import refit

    result = refit(study)
    lines = [f"{name}: rank correlation {value:.2f}" for name, value in result.correlations.items()]
    for (column, unit), moves in result.successors.items():
        if listed := ", ".join(f"{old} -> {new} ({share:.0%})" for old, new, share in moves):
            lines.append(f"{column}, by share of {unit}: {listed}")
    data = "synthetic data" if result.summary.is_synthetic else "data"
    print(result.summary, *titled(f"Old and new fits on the same {data}:", lines), sep="\n")


@app.command()
def import_fits(
    folder: Folder,
    other: Annotated[Path, Argument(metavar="FROM", help="The study that has the fits.")],
) -> None:
    """Take over another study's fits, so that both share one space and one set of stages."""
    study, source = Study.open(folder), Study.open(other)
    from topology_recovery.operations.fits import import_fits

    fits = import_fits(study, source)
    print(f"Imported and frozen: {', '.join(f'{a} ({fit.id})' for a, fit in fits.items())}.")
    print(f"To use them, run `{command('run', study.folder)}`.")


@app.command()
def prune(
    folder: Folder,
    keep: Annotated[int, Option(min=1, help="The newest releases to keep.")] = 12,
    yes: Yes = False,
) -> None:
    """Delete old releases."""
    study = Study.open(folder)
    from topology_recovery.operations.prune import plan_prune

    with plan_prune(study, keep) as plan:
        if not plan.old:
            print(f"There is nothing to prune. Releases: {plan.kept}.")
            return
        names = ", ".join(path.name for path in plan.old)
        print(f"This deletes {names} ({plan.size_bytes / 1e6:,.1f} MB).")
        confirm("Delete them? Their numbers can no longer be traced.", yes)
        plan.carry_out()
    print(f"Releases deleted: {len(plan.old)}.")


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
