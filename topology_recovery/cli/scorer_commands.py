"""The commands on text scorers, and their help."""

import csv
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

app = typer.Typer()

Variable = Annotated[
    str,
    Argument(
        metavar="VARIABLE",
        help="depression, sought_information, sought_emotion, received_information, "
        "received_emotion, toxicity, or one of your own.",
    ),
]
Labelled = Annotated[Path, Argument(metavar="FILE.csv", help="With the columns text and label.")]
NewHead = Annotated[Path, Argument(metavar="HEAD.npz", help="The file to write.")]
InStudy = Annotated[
    Path | None, Option("--study", metavar="DIR", help="Use this study's scorers and encoder.")
]
_QUALITY = "{metric} {value:.3f} (95% interval {low:.3f} to {high:.3f}) on {texts:,} texts"


def _print_head(quality: dict[str, Any], output: Path) -> None:
    print(f"{_QUALITY.format(**quality)}, by {quality['method']}")
    print(f"Wrote {output}. Name it as a scorer's `head` in study.toml.")


@app.command()
def score(
    variable: Variable,
    file: Annotated[Path, Argument(metavar="FILE.csv", help="With a column named text.")],
    study: InStudy = None,
) -> None:
    """Score texts. Prints CSV, one row per input row."""
    from topology_recovery.operations.scoring import Scoring, score

    rows = score(Scoring.of(study), variable, file)
    cells = (["" if value is None else f"{value:.6f}", *label] for value, *label in rows.rows())
    csv.writer(sys.stdout, lineterminator="\n").writerows([rows.columns, *cells])


@app.command()
def evaluate(variable: Variable, file: Labelled, study: InStudy = None) -> None:
    """Measure a scorer against labelled texts."""
    from topology_recovery.operations.scoring import Scoring, evaluate

    print(_QUALITY.format(**evaluate(Scoring.of(study), variable, file)))


@app.command()
def train(
    variable: Variable,
    file: Labelled,
    output: NewHead,
    study: InStudy = None,
    credit: Annotated[str, Option(help="Who labelled the texts.")] = "Labels supplied by the study",
    licence: Annotated[str, Option(help="The data's licence.")] = "none stated",
) -> None:
    """Train a head on your own labels."""
    from topology_recovery.operations.scoring import Scoring, train

    _print_head(train(Scoring.of(study), variable, file, output, credit, licence), output)


@app.command()
def distill(
    study: Annotated[Path, Argument(metavar="DIR", help="The study's folder.")],
    variable: Variable,
    output: NewHead,
    sample: Annotated[int, Option(min=100, help="Posts that the teacher labels.")] = 5000,
) -> None:
    """Train a head to imitate the study's classifiers for a variable."""
    from topology_recovery.operations.scoring import Scoring, distill

    _print_head(distill(Scoring.of(study), variable, output, sample), output)


@app.command()
def fit_heads(
    labelled: Annotated[Path, Argument(help="The folder of public labelled sets.")],
    output: Annotated[Path, Argument(help="The folder to write the six heads to.")],
) -> None:
    """Fit the built-in scorers again from their labelled data."""
    from topology_recovery.scoring.recipes import fit_built_in_heads

    output.mkdir(parents=True, exist_ok=True)
    for variable, head in fit_built_in_heads(labelled):
        head.save(output / f"{variable}.npz")
        print(f"{variable}: {_QUALITY.format(**head.card['quality'])}", flush=True)
