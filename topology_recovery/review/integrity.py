"""Whether a release's files, tables, id and report agree with each other.

Each check yields what is wrong.
"""

from collections.abc import Iterator, Mapping

from topology_recovery.digests import file_checksum
from topology_recovery.errors import StudyError
from topology_recovery.fits import fit_id
from topology_recovery.release.blocks import Grid, Sentence, Text
from topology_recovery.release.manifest import Number, content_id
from topology_recovery.release.numbers import list_numbers
from topology_recovery.release.reader import Release
from topology_recovery.review.page import shown_numbers, shown_texts
from topology_recovery.review.values import changed_keys
from topology_recovery.wording import counted, some

FITTED = ("behavior_types", "stages")
# Counts of people that the report takes from the manifest: the asset, and its column.
_COUNTED = {"improvement_labels": "label", "behavior_groups": "group"}


def checksum(release: Release, name: str) -> Iterator[str]:
    if file_checksum(release.file(name)) != release.manifest["files"].get(name):
        yield "its SHA-256 is not the manifest's"


def erased(release: Release) -> Iterator[str]:
    if (release.folder / "results.duckdb").exists():
        yield "results.duckdb is still there"


def readable(release: Release) -> Iterator[str]:
    if not release.about():
        yield "it does not say which release it is"


def digests(release: Release) -> Iterator[str]:
    for name, stated in release.manifest["tables"].items():
        try:
            rows, digest = release.digest(name)
        except StudyError as error:
            yield f"{name}: {error}"
            continue
        if rows != stated["rows"]:
            yield f"{name} has {counted(rows, 'row')}, and the manifest says {stated['rows']:,}"
        elif digest != stated["digest"]:
            yield f"{name} does not have the manifest's digest"


def release_id(release: Release) -> Iterator[str]:
    expected = content_id(release.manifest)
    if not release.manifest["release"].endswith(f"-{expected}"):
        yield f"the manifest's tables and results give {expected}"


def about(release: Release) -> Iterator[str]:
    if release.about() != [(release.manifest["release"], release.manifest["synthetic"])]:
        yield "results.duckdb has another release's id, or another mark of synthetic data"


def fits(release: Release) -> Iterator[str]:
    for name in FITTED:
        arrays = release.fit(name)
        if (fit_id(arrays) if arrays else None) != release.asset(name)["facts"].get("fit_id"):
            yield f"the fit of {name} does not have the manifest's id"


def counts(release: Release) -> Iterator[str]:
    for name, column in _COUNTED.items():
        stated = {k: n for k, n in release.asset(name)["facts"].get("users", {}).items() if n}
        if wrong := changed_keys(stated, dict(release.table(name)[column].value_counts().rows())):
            yield f"{name}.{column} has other counts than the manifest of {some(wrong)}"


def _values(numbers: Mapping[str, Number]) -> dict[str, str]:
    return {name: number["value"] for name, number in numbers.items()}


def _mismatch(stated: Mapping[str, str], actual: Mapping[str, str], where: str) -> Iterator[str]:
    if wrong := changed_keys(stated, actual):
        listed = (f"{n} ({stated.get(n, 'absent')}, not {actual.get(n, 'absent')})" for n in wrong)
        yield f"{counted(len(wrong), 'number')} not as in {where}: {some(listed, 3)}"


def _page(release: Release) -> str:
    return release.file("report.html").read_text(encoding="utf-8", errors="replace")


def page_numbers(release: Release) -> Iterator[str]:
    stated = _values(release.manifest["numbers"])
    yield from _mismatch(shown_numbers(_page(release)), stated, "the manifest")


def table_numbers(release: Release) -> Iterator[str]:
    recomputed = _values(list_numbers(release.report_sections()))
    yield from _mismatch(_values(release.manifest["numbers"]), recomputed, "the tables")


def page_without_ids(release: Release) -> Iterator[str]:
    shown = shown_texts(_page(release))
    for block in (block for section in release.report_sections() for block in section.blocks):
        texts: list[tuple[str, ...]] = [(block.text,)] if isinstance(block, Text) else []
        if isinstance(block, Grid):
            notes = [(block.note,)] if isinstance(block.note, Sentence) else []
            texts = [*map(tuple, block.rows), *notes]
        if wrong := [text[0] for text in texts if text not in shown]:
            yield f"{block.key} is not what the tables give, at: {some(wrong, 3)}"
