"""`make versions`: record the code behind each method, and raise the versions of changed ones."""

import argparse
import json
from pathlib import Path

from reached_code import PACKAGE, Source

import topology_recovery
from topology_recovery import versions
from topology_recovery.assets.graph import NODES

# What is cached by file or by text, and where its code starts.
CACHES = {
    "reading": ["resources.warehouse.passes.Passes"],
    "language": ["ingest.cohort.english_characters"],
    "encoding": ["text.encoder.Encoder", "text.classifier.Classifier"],
    "heads": ["text.head.Head", "text.lexical.hashed_terms"],
    "sentiment": ["validation.baselines.sentiment"],
    "placement": ["assets.topology.projection.place_texts"],
}
_CACHE_AT = {root: cache for cache, roots in CACHES.items() for root in roots}
_CACHE_AT["resources.compute.encoder.EncoderResource"] = "encoding"
# These store, schedule and report. Settings and files count by their values, in the fingerprint.
_PLUMBING = (
    "assets.framework.", "errors.", "files.", "machine.", "progress.", "resources.compute.",
    "resources.tracking.", "resources.warehouse.checkpoints.", "resources.warehouse.database.",
    "resources.warehouse.storage.", "resources.warehouse.tables.", "resources.workspace.",
    "settings.", "study.", "threads.", "versions.",
)  # fmt: skip


def present_code(source=None):
    """By method: a digest of its code, and the caches that it reads."""
    source, methods = source or Source(), {}
    bodies = {
        name: [f"{node.body.__module__.removeprefix(PACKAGE)}.{node.body.__name__}"]
        for name, node in NODES.items()
    }
    for method, roots in (CACHES | bodies).items():
        # Other assets draw only for Dagster's and MLflow's pages.
        ignored = _PLUMBING if method == "release" else (*_PLUMBING, "release.plots.")
        code, stops = source.reach(roots, lambda n, i=ignored: n in _CACHE_AT or n.startswith(i))
        methods[method] = code, {_CACHE_AT[name] for name in stops if name in _CACHE_AT}
    return methods


def recorded():
    return json.loads(versions.FILE.read_bytes())


def unreviewed(record, methods):
    return [name for name, (code, _) in methods.items() if record.get(name, {}).get("code") != code]


def reviewed(record, methods, names, results_change):
    """The next record. An asset's version rises with that of a cache that it reads."""
    raised = {name for name in names if name in record} if results_change else set()
    raised |= {name for name, (_, caches) in methods.items() if caches & raised and name in record}
    return {
        name: {
            "version": record.get(name, {"version": 1})["version"] + (name in raised),
            "code": code if name in names else record.get(name, {}).get("code"),
        }
        for name, (code, _) in methods.items()
    }


def raise_package_version():
    """So that `verify` can name the version that still has the earlier method."""
    path, old = Path(topology_recovery.__file__), topology_recovery.__version__
    start, _, patch = old.rpartition(".")
    new = f"{start}.{int(patch) + 1}"
    path.write_text(path.read_text("utf-8").replace(f'"{old}"', f'"{new}"'), "utf-8")
    return new


def main():
    parser = argparse.ArgumentParser("make versions RESULTS=", description=__doc__)
    parser.add_argument("results", choices=["changed", "same"])
    parser.add_argument("only", nargs="*", help="methods; by default, all whose code changed")
    given, before, methods = parser.parse_args(), recorded(), present_code()
    if unknown := set(given.only) - set(methods):
        parser.error(f"no such method: {', '.join(sorted(unknown))}")
    names = given.only or unreviewed(before, methods)
    after = reviewed(before, methods, names, given.results == "changed")
    lines = ",\n".join(f"  {json.dumps(name)}: {json.dumps(after[name])}" for name in after)
    versions.FILE.write_text(f"{{\n{lines}\n}}\n", "utf-8")
    print("Recorded:", ", ".join(names) or "nothing")
    if raised := [n for n in after if n in before and after[n]["version"] > before[n]["version"]]:
        print(f"Raised: {', '.join(raised)}")
        print(f"The package is now {raise_package_version()}. Say what changed in CHANGELOG.md.")


if __name__ == "__main__":
    main()
