"""Tracing a number of the report back to files, settings, models, code and runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any

from topology_recovery.errors import StudyError
from topology_recovery.release.manifest import RUNS, Number, ancestry, software_of
from topology_recovery.release.reader import Release
from topology_recovery.review.opening import heading, numbers_of
from topology_recovery.review.values import flattened, shown
from topology_recovery.wording import some, titled


def explain(release: Release, wanted: str = "") -> Iterator[str]:
    """One id's lineage, or the ids that begin with `wanted`."""
    yield from heading(release)
    numbers, wanted = numbers_of(release), wanted.strip().lower().rpartition("#")[2]
    matches = {name: number for name, number in numbers.items() if name.startswith(wanted)}
    if wanted in numbers:
        yield from _trace(release.manifest, wanted, numbers[wanted])
    elif matches:
        width = min(max(map(len, matches)), 60)
        yield ""
        yield from (f"{name:<{width}}  {number['value']}" for name, number in matches.items())
    else:
        near = get_close_matches(wanted, numbers, 5, 0.6)
        near = near or [name for name in numbers if wanted in name][:5]
        hint = f"The nearest: {some(near)}. " if near else ""
        raise StudyError(f"The report has no number {wanted}. {hint}Leave out the id to list all.")


def _trace(manifest: Mapping[str, Any], name: str, number: Number) -> Iterator[str]:
    yield from titled(f"{name} = {number['value']}", [number["place"]])
    if not number["assets"]:
        yield "  It is quoted from the paper, and was not computed from this study."
        return
    assets = {name: manifest["assets"][name] for name in ancestry(manifest, number["assets"])}
    read = [
        "table {}: {rows:,} rows, digest {digest}, from {asset}".format(t, **manifest["tables"][t])
        for t in number["tables"]
    ]
    table_assets = {manifest["tables"][table]["asset"] for table in number["tables"]}
    read += [f"what {name} recorded" for name in number["assets"] if name not in table_assets]
    yield from titled("Read from", read)
    described = [line for name, asset in assets.items() for line in _asset(name, asset)]
    yield from titled("Assets, nearest first", described)
    yield from titled("Dagster runs", _grouped({n: a["dagster_run_id"] for n, a in assets.items()}))
    yield from titled("Experiments, computed by", _experiment_runs(assets, name))
    versions = {
        name: ", ".join(map(" ".join, software_of(manifest, name).items())) for name in assets
    }
    yield from titled("Software", _grouped(versions))
    yield from titled("Input files, by SHA-256", _input_files(manifest, assets))


def _experiment_runs(assets: Mapping[str, Any], number: str) -> list[str]:
    """The runs behind the number's row of the report; for a plot or a sentence, all runs."""
    from topology_recovery.release.numbers import slug

    runs = {
        row: row_runs for asset in assets.values() for row, row_runs in asset.get(RUNS, {}).items()
    }
    if len(parts := number.split(".")) == 3:
        runs = {row: row_runs for row, row_runs in runs.items() if slug(row) == parts[1]}
    return [
        f"{row}: " + ", ".join(f"{tool} {where}" for tool, where in run.items() if where)
        for row, row_runs in runs.items()
        for run in row_runs
    ]


def _grouped(values: Mapping[str, str]) -> list[str]:
    """Each distinct value, with the assets that have it."""
    groups = defaultdict(list)
    for asset, value in values.items():
        groups[value].append(asset)
    return [
        f"{value} ({'all of these assets' if len(groups) == 1 else some(assets, None)})"
        for value, assets in groups.items()
    ]


def _asset(name: str, asset: Mapping[str, Any]) -> Iterator[str]:
    yield f"{name}: version {asset['version']}, code {asset['code']}, at {asset['computed_at']}"
    facts, settings = asset["facts"], dict(asset["settings"])
    state = "frozen" if facts.get("fit_frozen") else "provisional"
    details = [
        ("from", ", ".join(asset["parents"])),
        ("seed", shown(settings.pop("study.seed", ""))),
        ("settings", ", ".join(f"{key} = {shown(value)}" for key, value in settings.items())),
        *(("model", model) for model in _models(asset["models"] or {})),
        ("fit", "fit_id" in facts and f"{facts['fit_id']}, {state}"),
        ("files", asset["files"] and f"digest {asset['files']}"),
        ("MLflow", asset.get("mlflow")),
        ("no data", asset["shortfall"]),
    ]
    yield from (f"    {label:<9} {text}" for label, text in details if text)


def _models(models: Mapping[str, Any]) -> Iterator[str]:
    """One encoder, or a scorer for each variable."""
    for variable, model in ({"": models} if "revision" in models else models).items():
        parts = [f"{k.split('.')[-1]} {shown(v)}" for k, v in flattened(model).items() if v]
        yield (f"{variable}: " if variable else "") + ", ".join(parts)


def variables_file(assets: Mapping[str, Any]) -> list[str]:
    """The checksum of the file of ready-made variables, if these assets read one."""
    return [a["facts"]["variables file"] for a in assets.values() if "variables file" in a["facts"]]


def _input_files(manifest: Mapping[str, Any], assets: Mapping[str, Any]) -> list[str]:
    dumps = manifest["source_files"] if "source_files" in assets else []
    return [f"{checksum}  (ready-made variables)" for checksum in variables_file(assets)] + [
        f"{file['checksum']}  {file['name'] or '(name withheld)'}" for file in dumps
    ]
