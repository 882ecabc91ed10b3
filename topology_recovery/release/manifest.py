"""A release's manifest: what it holds, and what each table was made from."""

import platform
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import Any, NotRequired, TypedDict

from topology_recovery import __version__
from topology_recovery.digests import digest
from topology_recovery.study import FORMAT_VERSION

FILES = ("results.duckdb", "report.html", "manifest.json")
WITHDRAWN = "withdrawn.json"  # in place of results.duckdb
LISTS_MATCH = "lists_match"  # a check on private lists, so its message stays out of the report
RUNS = "experiment runs"  # in an asset's lineage: by row of the report, the runs that computed it
LIBRARIES = (
    "dagster", "duckdb", "gudhi", "matplotlib", "mlflow", "numba", "numpy", "polars", "py3langid",
    "scikit-learn", "scipy", "tokenizers", "torch", "transformers", "umap-learn", "vaderSentiment",
)  # fmt: skip

SHARING = {
    "report.html": "Aggregates only, with cells under five people suppressed. This is the part "
    "to publish.",
    "results.duckdb": "For the study's team and its reviewers only. It holds no text, usernames, "
    "Reddit ids or dates, but posting rhythm can be matched to public dumps.",
    "manifest.json": "For the study's team and its reviewers: its counts are not suppressed.",
}


class Number(TypedDict):
    """As the report shows it, so a suppressed cell stays suppressed. A figure that is quoted
    from a paper has no tables and no assets."""

    value: str
    place: str
    tables: list[str]
    assets: list[str]


class _Table(TypedDict):
    rows: int
    digest: str
    asset: str


class _Asset(TypedDict):
    version: str
    shortfall: str | None
    warnings: dict[str, str]
    facts: dict[str, Any]
    settings: dict[str, Any]
    models: dict[str, Any] | None
    files: str | None
    parents: dict[str, str]
    code: str
    dagster_run_id: str
    computed_at: str
    software: NotRequired[dict[str, str]]


class _SourceFile(TypedDict):
    name: str | None
    checksum: str


class _HeldBack(TypedDict):
    releases: list[int]
    counts: dict[str, int]


class _Report(TypedDict):
    exact_counts: bool
    held_back: dict[str, _HeldBack]


class Manifest(TypedDict):
    """The keys that readers rely on.

    Format 1 lacks `numbers` and `code`, the version of the report's code. Formats 1 and 2 lack
    `report`: their reports give exact counts, and hold nothing back.
    """

    release: str
    created_at: str
    synthetic: bool
    software: dict[str, str]
    settings: dict[str, Any]
    source_files: list[_SourceFile]
    tables: dict[str, _Table]
    assets: dict[str, _Asset]
    files: dict[str, str]
    code: NotRequired[str]
    numbers: NotRequired[dict[str, Number]]
    report: NotRequired[_Report]


@cache
def software() -> dict[str, str]:
    return {
        "topology-recovery": __version__,
        "python": platform.python_version(),
        **{name: version(name) for name in LIBRARIES},
    }


def software_of(manifest: Mapping[str, Any], asset: str) -> dict[str, str]:
    """What an asset was computed with. Format 1 knows only what the release was written with."""
    return dict(manifest["assets"][asset].get("software", manifest["software"]))


def content_id(manifest: Mapping[str, Any]) -> str:
    """The end of a release's id. It changes with the results, and with the report's code."""
    outcomes = {
        name: [asset["shortfall"], asset["warnings"], asset["facts"]]
        for name, asset in manifest["assets"].items()
    }
    report = [manifest["report"]] if "report" in manifest else []
    return digest(manifest["tables"], outcomes, manifest["synthetic"], manifest["code"], *report)[
        :8
    ]


def undefined_names(manifest: Mapping[str, Any]) -> set[str]:
    """Assets and tables that a manifest refers to and does not describe."""
    numbers = manifest.get("numbers", {}).values()
    assets = {table["asset"] for table in manifest["tables"].values()}.union(
        *(asset["parents"] for asset in manifest["assets"].values()),
        *(number["assets"] for number in numbers),
    )
    tables = {name for number in numbers for name in number["tables"]}
    return (assets - manifest["assets"].keys()) | (tables - manifest["tables"].keys())


def ancestry(manifest: Mapping[str, Any], assets: Iterable[str]) -> list[str]:
    """These assets and each one behind them, nearest first."""
    names = list(assets)
    for name in names:
        names += [parent for parent in manifest["assets"][name]["parents"] if parent not in names]
    return names


def build_manifest(
    synthetic: bool,
    code: str,
    settings: Mapping[str, Any],
    assets: Mapping[str, Mapping[str, Any]],
    tables: Mapping[str, Mapping[str, Any]],
    sources: list[dict[str, Any]],
) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "created_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "synthetic": synthetic,
        "sharing": SHARING,
        "software": software(),
        "code": code,
        "settings": settings,
        "source_files": sources,
        "tables": tables,
        "assets": assets,
    }
