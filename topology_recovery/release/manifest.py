"""A release's manifest: what it holds, and what each table was made from."""

import platform
from collections.abc import Mapping
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from topology_recovery import __version__
from topology_recovery.study import FORMAT_VERSION

LIBRARIES = (
    "dagster", "duckdb", "gudhi", "mlflow", "numba", "numpy", "polars", "py3langid",
    "scikit-learn", "scipy", "tokenizers", "torch", "transformers", "umap-learn", "vaderSentiment",
)  # fmt: skip

SHARING = {
    "report.html": "Aggregates only, with cells under five people suppressed. This is the part "
    "to publish.",
    "results.duckdb": "For the study's team and its reviewers only. It holds no text, usernames, "
    "Reddit ids or dates, but posting rhythm can be matched to public dumps.",
    "manifest.json": "For the study's team and its reviewers: its counts are not suppressed.",
}


def build_manifest(
    release_id: str,
    synthetic: bool,
    settings: Mapping[str, Any],
    assets: Mapping[str, Mapping[str, Any]],
    tables: Mapping[str, Mapping[str, Any]],
    sources: list[dict[str, Any]],
) -> dict[str, Any]:
    return {
        "release": release_id,
        "format_version": FORMAT_VERSION,
        "created_at": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "synthetic": synthetic,
        "sharing": SHARING,
        "software": {
            "topology-recovery": __version__,
            "python": platform.python_version(),
            **{name: version(name) for name in LIBRARIES},
        },
        "settings": settings,
        "source_files": sources,
        "tables": tables,
        "assets": assets,
    }
