"""What changed between two releases, and why."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from topology_recovery.errors import StudyError
from topology_recovery.release.manifest import software_of
from topology_recovery.release.reader import Release
from topology_recovery.review.explain import variables_file
from topology_recovery.review.opening import heading, numbers_of
from topology_recovery.review.rows import compare
from topology_recovery.review.values import changed_keys, changes, flattened
from topology_recovery.versions import is_digest
from topology_recovery.wording import counted, some, titled

LINES_SHOWN = 12

Manifest = Mapping[str, Any]


def diff(old: Release, new: Release, everything: bool = False) -> Iterator[str]:
    for label, release in (("Old", old), ("New", new)):
        yield from (f"{label}: {line}" for line in heading(release))
    before, after = old.manifest, new.manifest
    causes, followers, unaffected = _assets(before, after)
    most = None if everything else LINES_SHOWN
    passages = {
        "Input files": _cut(_files(before, after), most),
        "Settings": list(changes(_settings(before), _settings(after))),
        "Models": _cut(list(changes(_models(before), _models(after))), most),
        "Fits": list(changes(_fits(before), _fits(after))),
        "Software": _software(before, after),
        "Root causes": causes,
        "Knock-on changes": followers,
        "Other inputs, same results": unaffected,
        "Tables": list(_tables(old, new)),
        "Report": _numbers(old, new, most),
    }
    for title, lines in passages.items():
        yield from titled(title, lines)
    if not any(passages.values()):
        yield from ["", "No difference in inputs, settings, code, tables or numbers."]


def _cut(lines: list[str], most: int | None) -> list[str]:
    if most is None or len(lines) <= most:
        return lines
    return [*lines[:most], f"and {len(lines) - most:,} more, which --all shows"]


def _files(before: Manifest, after: Manifest) -> list[str]:
    def checksums(manifest: Manifest) -> dict[str, str]:
        # Two folders can hold dumps of one name, and a withheld name leaves only the checksum.
        by_name: dict[str, list[str]] = {"ready-made variables": variables_file(manifest["assets"])}
        for file in manifest["source_files"]:
            name = file["name"] or f"unnamed file {file['checksum'][:12]}"
            by_name.setdefault(name, []).append(file["checksum"])
        return {name: " ".join(sorted(sums)) for name, sums in by_name.items() if sums}

    old, new = checksums(before), checksums(after)
    return [
        f"{'added' if name not in old else 'changed' if name in new else 'removed':<8} {name}"
        for name in changed_keys(old, new)
    ]


def _settings(manifest: Manifest) -> dict[str, Any]:
    """The settings that assets recorded win, since the launchpad can override study.toml."""
    settings = flattened(manifest["settings"])
    for asset in manifest["assets"].values():
        settings |= flattened(asset["settings"])
    return settings


def _models(manifest: Manifest) -> dict[str, Any]:
    return flattened({name: asset["models"] or {} for name, asset in manifest["assets"].items()})


def _fits(manifest: Manifest) -> dict[str, str]:
    facts = {name: asset["facts"] for name, asset in manifest["assets"].items()}
    return {name: facts[name]["fit_id"] for name in facts if "fit_id" in facts[name]}


def _libraries(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """A library that only one of them lists is not known to have changed."""
    return list(changes({k: old[k] for k in old if k in new}, {k: new[k] for k in new if k in old}))


def _software(before: Manifest, after: Manifest) -> list[str]:
    shared = [name for name in after["assets"] if name in before["assets"]]
    libraries = _libraries(before["software"], after["software"])
    for name in shared:
        libraries += _libraries(software_of(before, name), software_of(after, name))
    new_code = [n for n in shared if before["assets"][n]["code"] != after["assets"][n]["code"]]
    if before.get("code") != after.get("code"):
        new_code.append("the report")
    lines = list(dict.fromkeys(libraries))
    if new_code:
        lines.append(f"code of: {some(new_code, None)}")
    return lines


def _assets(before: Manifest, after: Manifest) -> tuple[list[str], list[str], list[str]]:
    """Assets that changed for reasons of their own; that changed only because a parent did; and
    that stayed the same despite reasons of their own."""
    causes = [
        f"{name}: no longer there" for name in before["assets"] if name not in after["assets"]
    ]
    followers, unaffected = [], []
    for name, new in after["assets"].items():
        if not (old := before["assets"].get(name)):
            causes.append(f"{name}: new")
            continue
        own_reasons = [f"setting {key}" for key in changed_keys(old["settings"], new["settings"])]
        own_reasons += [
            f"its {kind}" for kind in ("files", "models", "code") if old[kind] != new[kind]
        ]
        if name == "source_files" and before["source_files"] == after["source_files"]:
            # Its digest of the files changes when they are only copied or touched.
            own_reasons = [reason for reason in own_reasons if reason != "its files"]
        parents = some(changed_keys(old["parents"], new["parents"]), None)
        refitted = old["facts"].get("fit_id") != new["facts"].get("fit_id")
        if old["version"] == new["version"]:
            if own_reasons:
                unaffected.append(name)
        # Older releases record a digest of the code. Any edit changed it, so it is no root cause.
        elif parents and (
            not own_reasons or (own_reasons == ["its code"] and is_digest(old["code"]))
        ):
            line = f"{name} follows {parents}"
            if refitted:
                line += ", with a new fit"
            if own_reasons:
                line += ", with other code"
            followers.append(line)
        elif own_reasons:
            also = f"; it also follows {parents}" if parents else ""
            causes.append(f"{name}: {', '.join(own_reasons)}{also}")
        else:
            libraries = _libraries(software_of(before, name), software_of(after, name))
            guesses = ["a refit" if refitted else "an experiment", "another study's key"]
            causes.append(f"{name}: the same inputs, so {' or '.join(guesses + libraries)}")
    return causes, followers, [some(unaffected, None)] if unaffected else []


def _digests(release: Release) -> dict[str, str]:
    return {name: table["digest"] for name, table in release.manifest["tables"].items()}


def _tables(old: Release, new: Release) -> Iterator[str]:
    for name in changed_keys(_digests(old), _digests(new)):
        before, after = (release.manifest["tables"].get(name) for release in (old, new))
        if not (before and after):
            yield f"{name}: {'new' if after else 'no longer there'}"
        elif old.withdrawal or new.withdrawal:
            yield f"{name}: other content, {before['rows']:,} -> {counted(after['rows'], 'row')}"
        else:
            difference = compare(old.table(name), new.table(name)).describe()
            yield f"{name}: {difference or 'only rounding'}"


def _numbers(old: Release, new: Release, most: int | None) -> list[str]:
    try:
        before, after = numbers_of(old), numbers_of(new)
    except StudyError as error:
        if not (old.withdrawal or new.withdrawal):
            raise
        return [f"Not compared. {error}"]
    values = [{name: number["value"] for name, number in side.items()} for side in (before, after)]
    changed, lines = changed_keys(*values), list(changes(*values))
    if most and len(lines) > most:
        blocks = Counter(name.split(".")[0] for name in changed)
        tally = some((f"{block} {count}" for block, count in blocks.items()), None)
        lines = [f"{len(lines):,} numbers differ: {tally}", *_cut(lines, most)]
    tables = set(changed_keys(_digests(old), _digests(new)))
    plots = [n for n in after if n.startswith("plot.") and tables.intersection(after[n]["tables"])]
    if plots:
        lines.append(f"drawn from tables that changed: {some(plots, None)}")
    return lines
