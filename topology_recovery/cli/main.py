"""The commands and their help."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from topology_recovery import __version__
from topology_recovery.cli import operation_commands, review_commands, scorer_commands
from topology_recovery.cli.asking import confirm
from topology_recovery.cli.operation_commands import Folder, Yes
from topology_recovery.errors import StudyError, explaining_machine_faults
from topology_recovery.progress import showing_progress
from topology_recovery.study import Study
from topology_recovery.wording import command

app = typer.Typer(
    help="Turn Reddit archives into trajectory topology and behaviour stages.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they would print local variables, which can hold posts
)

StudyOrRelease = Annotated[Path, Argument(metavar="DIR", help="A study, or a release alone.")]


class Preset(StrEnum):
    default = "default"
    paper = "paper"


class Experiment(StrEnum):
    umap_grid = "umap_grid"
    pca = "pca"
    encoders = "encoders"
    label_text = "label_text"
    fine_tuned = "fine_tuned"


def _show_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
def demo(
    folder: Folder = Path("demo-study"),
    serve: Annotated[bool, Option(help="End in the explorer.")] = True,
    people: Annotated[int, Option(min=1, max=1_000_000, help="Made-up people.")] = 216,
    seed: Annotated[int, Option(help="Another seed gives other people.")] = 0,
    null: Annotated[bool, Option("--null", help="Let labels depend on post count alone.")] = False,
) -> None:
    """Generate a synthetic study, run it with the real models, and explore it."""
    from topology_recovery.api import open_study
    from topology_recovery.cli.demo import synthetic_study

    study = open_study(synthetic_study(folder, people, seed, null).folder)
    study.run()
    if serve:
        explore(study.folder)


@app.command()
def init(
    folder: Folder,
    preset: Annotated[Preset, Option(help="paper selects the published choices.")] = Preset.default,
) -> None:
    """Create a study with a commented study.toml."""
    study = Study.create(folder, {"preset": preset.value})
    print(f"Created {study.folder}\nPut files of posts in {study.raw}, look over study.toml, then:")
    print(f"  {command('run', folder)}")


@app.command(context_settings={"allow_extra_args": True})
def run(
    context: typer.Context,
    folder: Folder,
    select: Annotated[
        list[str] | None, Option(metavar="ASSET ...", help="Only these, and what they need.")
    ] = None,
    accept_loss: Annotated[
        bool, Option("--accept-loss", help="Confirm that posts were taken out of raw/ on purpose.")
    ] = False,
) -> None:
    """Bring the study up to date."""
    if context.args and not select:
        raise StudyError(f"To run one asset, use --select {context.args[0]}.")
    from topology_recovery.api import open_study

    assets = [name for names in [*(select or ()), *context.args] for name in names.split(",")]
    open_study(folder).run(assets, accept_loss=accept_loss)


@app.command()
def experiment(
    folder: Folder,
    name: Annotated[Experiment, Argument(metavar="NAME", help=f"{', '.join(Experiment)}.")],
    yes: Yes = False,
) -> None:
    """State the cost of a robustness check or the fine-tuned baseline, then run it."""
    study = Study.open(folder)
    from topology_recovery.operations.experiment import experiment_cost, run_experiment

    print(f"{name}: {experiment_cost(study, name.value)}")
    print("Finished parts are kept, so it can be stopped and started again.")
    confirm("Start?", yes)
    print(run_experiment(study, name.value))


@app.command()
def export_sequences(
    folder: Folder,
    output: Annotated[Path, Argument(help="A new, private folder.")],
    count: Annotated[int, Option(min=2, help="Sequences to export.")] = 200,
) -> None:
    """Write users' posts, without names and links, for people to rate."""
    study = Study.open(folder)
    from topology_recovery.operations.ratings import export_sequences

    written = export_sequences(study, output, count)
    print(
        f"Wrote {written} sequences and a blank ratings.csv to {output}. They are private: "
        "usernames and links are gone, but wording and names in the text can identify people."
    )


@app.command()
def import_ratings(
    folder: Folder,
    files: Annotated[list[Path], Argument(help="The raters' copies of ratings.csv.")],
) -> None:
    """Add people's ratings of exported sequences to the study."""
    study = Study.open(folder)
    from topology_recovery.operations.ratings import import_ratings

    ratings, uncounted = import_ratings(study, files)
    for path, sequence in uncounted:
        print(f"{path}: {sequence} is not in the cohort, and will not be counted.")
    print(
        f"The study has {len(ratings)} ratings of {ratings['sequence'].n_unique()} sequences by "
        f"{ratings['rater'].n_unique()} raters. The next run reports their agreement."
    )


@app.command()
def sql(
    folder: Folder,
    query: Annotated[str, Argument(metavar="QUERY", help="In DuckDB's SQL.")],
    verbatim: Annotated[
        bool, Option("--verbatim", help="Do not guard text that a spreadsheet would run.")
    ] = False,
) -> None:
    """Query the warehouse, read-only. Prints CSV when piped."""
    from topology_recovery.cli.sql import print_query

    print_query(Study.open(folder), query, verbatim)


@app.command()
def export(
    folder: StudyOrRelease,
    table: Annotated[str, Argument(metavar="TABLE")],
    file: Annotated[Path, Argument(metavar="FILE", help="Ends in .csv or .parquet.")],
) -> None:
    """Write a table of the latest release as CSV or Parquet."""
    from topology_recovery.operations.export import export_table

    export_table(folder, table, file)


@app.command()
def explore(
    folder: StudyOrRelease,
    port: Annotated[
        int | None, Option(min=0, max=65_535, help="Default: 8050, or any free.")
    ] = None,
    host: Annotated[str, Option(help="Any address but loopback needs a token.")] = "127.0.0.1",
    token: Annotated[
        str | None, Option(envvar="TOPOLOGY_RECOVERY_TOKEN", help="Of 16 characters or more.")
    ] = None,
    show_text: Annotated[
        bool, Option("--show-text", help="Show posts from the private study.")
    ] = False,
) -> None:
    """Explore a study's releases in the browser."""
    from topology_recovery.cli.explore import serve

    serve(folder, host, port, token, show_text)


@app.command()
def ui(
    folder: Folder,
    port: Annotated[int | None, Option(min=1, max=65_535, help="Default: ui.dagster_port.")] = None,
    read_only: Annotated[
        bool, Option("--read-only", help="For reviewers: no daemon, and no change is accepted.")
    ] = False,
) -> None:
    """Serve the Dagster UI with its daemon, and the MLflow UI, on this machine only."""
    from topology_recovery.cli.ui import serve

    serve(Study.open(folder), port, read_only)


app.add_typer(operation_commands.app)
app.add_typer(review_commands.app)
app.add_typer(scorer_commands.app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # What is piped is UTF-8 under any locale. A terminal shows what it can.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        with showing_progress(), explaining_machine_faults():
            app()
    except StudyError as error:
        sys.exit(f"Error: {error}")
    except UnicodeEncodeError:
        if all(map(str.isprintable, sys.argv)):
            raise
        sys.exit("Error: An argument is not in this locale's encoding. Set PYTHONUTF8=1.")
