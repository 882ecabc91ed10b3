"""Costly work that only the user starts: what it costs, and keeping what is finished.

An experiment's asset is part of every refresh, but there it only gathers the stored results that
match the present inputs. So a report never shows the result of other data.
"""

import json
from collections.abc import Callable, Iterable
from typing import Any

from topology_recovery.assets.framework.freshness import ingredients
from topology_recovery.assets.framework.step import Step
from topology_recovery.digests import digest

# Rough rates on two CPU cores, for the estimates. docs/performance.md has measured times.
SECONDS_PER_LAYOUT_TEXT = 3e-4
SECONDS_PER_BASE_MODEL_TOKEN = 5e-4
SECONDS_PER_TUNED_TOKEN = 6e-4


def about(seconds: float) -> str:
    if seconds < 90:
        return "about a minute on two CPU cores"
    amount = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.0f} hours"
    return f"about {amount} on two CPU cores"


def inputs(step: Step) -> str:
    """What an experiment's results depend on. Listing another encoder leaves the rest valid."""
    name, version = step.node.name, step.node.code_version
    # A migration pins the name that an earlier format gave to this version.
    code = step.warehouse.pins().get(f"code of {name} {version}", version)
    return digest(ingredients(step.node, step.workspace) | {"files": None, "code": code})


def stored(step: Step, configuration: object, compute: Callable[[], Any] | None) -> Any:
    """One configuration's result for the present inputs: from store, else computed, else None."""
    key = digest(inputs(step), configuration)
    rows = step.query("SELECT result::VARCHAR FROM cache.experiments WHERE key = ?", key)
    if len(rows):
        return json.loads(rows.item())
    if compute is None:
        return None
    result = compute()
    step.warehouse.execute("INSERT INTO cache.experiments VALUES (?, ?)", [key, json.dumps(result)])
    return result


def record_run(step: Step, part: object, mlflow: str | None = None) -> None:
    """That this run computes the part. A later run only gathers it, and must not get the credit."""
    key, run = digest(inputs(step), "run", part), {"Dagster": step.run_id, "MLflow": mlflow}
    step.warehouse.execute("DELETE FROM cache.experiments WHERE key = ?", [key])
    step.warehouse.execute("INSERT INTO cache.experiments VALUES (?, ?)", [key, json.dumps(run)])


def runs_of(step: Step, parts: Iterable[object]) -> list[dict[str, str | None]]:
    """The distinct runs that computed these parts."""
    keys = [digest(inputs(step), "run", part) for part in parts]
    query = "SELECT DISTINCT result::VARCHAR FROM cache.experiments WHERE key IN ?::VARCHAR[]"
    return [json.loads(run) for run in step.query(query, keys).to_series().sort()]
