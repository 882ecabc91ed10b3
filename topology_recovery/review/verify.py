"""Checking a release from its own folder."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial

from topology_recovery.errors import StudyError
from topology_recovery.release.manifest import software, software_of
from topology_recovery.release.reader import Release
from topology_recovery.review import integrity
from topology_recovery.review.opening import heading
from topology_recovery.review.recompute import FIRST_FORMATS, STEPS
from topology_recovery.review.rows import compare
from topology_recovery.review.values import changes
from topology_recovery.versions import stated_version, version_of
from topology_recovery.wording import counted, some, titled

READABLE = "results.duckdb can be read"

Check = Callable[[Release], Iterable[str]]


@dataclass
class Verification:
    """`lines` does the work, and tells of each check as it ends."""

    release: Release
    passed: list[str] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)  # since their methods have changed
    _recomputed: set[str] = field(default_factory=set)
    _private_parts: list[str] = field(default_factory=list)

    @property
    def holds(self) -> bool:
        return not (self.failed or self.release.withdrawal)

    def lines(self) -> Iterator[str]:
        yield from heading(self.release)
        yield from ["", "Integrity"]
        yield from self._manifest_checks()
        if self.release.withdrawal:
            yield from self._check("the tables are erased", integrity.erased)
        else:
            yield from self._check(READABLE, integrity.readable)
        if READABLE in self.passed:
            yield from self._table_checks()
            yield from self._recomputation()
        yield from ["", self._conclusion()]

    def _check(self, name: str, check: Check, method: str | None = None) -> Iterator[str]:
        try:
            problems = list(check(self.release))
        # An altered cell can make the science raise anything, and that is a finding.
        except Exception as error:
            problems = [str(error) if isinstance(error, StudyError) else f"stopped by {error!r}"]
        if problems and method and (maker := self._maker_of_other_method(method)):
            self.unchecked.append(name)
            yield f"  n/a     {name}: its method has changed. Version {maker} can recompute it"
            return
        (self.failed if problems else self.passed).append(name)
        yield f"  {'FAILED' if problems else 'ok':<6}  {name}"
        yield from (f"            {problem}" for problem in problems)

    def _maker_of_other_method(self, method: str) -> str | None:
        """The version of topology-recovery that the release used, if its method was another."""
        manifest = self.release.manifest
        if method == "release":
            code, made_with = manifest.get("code", "1"), manifest["software"]
        else:
            code, made_with = self.release.asset(method)["code"], software_of(manifest, method)
        is_same = stated_version(code) == version_of(method)
        return None if is_same else made_with["topology-recovery"]

    def _manifest_checks(self) -> Iterator[str]:
        if self.release.is_redacted:
            yield "  n/a     report and release id: they held a pseudonym, which was erased"
            return
        names = ["report.html"] if self.release.withdrawal else ["report.html", "results.duckdb"]
        for name in names:
            yield from self._check(f"checksum of {name}", partial(integrity.checksum, name=name))
        if self._has_ids:
            yield from self._check("release id", integrity.release_id)
            yield from self._check("report against manifest", integrity.page_numbers)
        else:
            yield "  n/a     release id: format 1 does not record all that it is made from"

    @property
    def _has_ids(self) -> bool:
        return "numbers" in self.release.manifest or "code" in self.release.manifest

    def _table_checks(self) -> Iterator[str]:
        tables = counted(len(self.release.manifest["tables"]), "table")
        numbers = integrity.table_numbers if self._has_ids else integrity.page_without_ids
        yield from self._check("id within results.duckdb", integrity.about)
        yield from self._check(f"digests of {tables}", integrity.digests)
        yield from self._check("stored fits", integrity.fits)
        yield from self._check("sizes of labels and groups", integrity.counts)
        yield from self._check("report against tables", numbers, "release")

    def _recomputation(self) -> Iterator[str]:
        manifest = self.release.manifest
        assets = manifest["assets"]
        yield from ["", "Recomputed from the stored tables"]
        ran = [
            name
            for name in STEPS
            if (name in assets or FIRST_FORMATS.get(name, 1) <= manifest["format_version"])
            and (not assets.get(name, {}).get("shortfall") or self._filled_tables(name))
        ]
        for name in ran:
            yield from self._check(
                name, partial(self._recompute, name), name if name in assets else None
            )
        lacking = defaultdict(list)
        for name, asset in assets.items():
            if asset["shortfall"]:
                lacking[asset["shortfall"]].append(name)
        empty = [f"{some(names, None)}: {reason}" for reason, names in lacking.items()]
        yield from titled("Empty for lack of data", empty)
        yield from titled("Needs the private study, so taken as stored", self._private())
        yield from titled(
            "Made by other software, which can explain a failure", self._other_software()
        )

    def _filled_tables(self, asset: str) -> list[str]:
        tables = self.release.manifest["tables"]
        return [name for name, t in tables.items() if t["asset"] == asset and t["rows"]]

    def _recompute(self, name: str, release: Release) -> Iterator[str]:
        asset = release.asset(name)
        recomputed = STEPS[name](release, asset["settings"])
        self._recomputed.update(recomputed.tables)
        self._private_parts += [f"{name}: {part}" for part in recomputed.private]
        for table, rows in recomputed.tables.items():
            stored = release.table(table).filter(recomputed.only.get(table, True))
            # The warehouse stores NaN as null.
            if wrong := compare(rows.fill_nan(None), stored).describe("too many", "missing"):
                yield f"{table}: {wrong}"
        stated = {key: asset["facts"].get(key) for key in recomputed.facts}
        yield from (
            f"stated -> recomputed, {change}" for change in changes(stated, recomputed.facts)
        )

    def _private(self) -> list[str]:
        assets = self.release.manifest["assets"]
        whole = [n for n, asset in assets.items() if n not in STEPS and not asset["shortfall"]]
        done = [name for name in STEPS if name in self.passed]
        parts = [
            f"{name}: the table {table}"
            for name in done
            for table in self._filled_tables(name)
            if table not in self._recomputed
        ]
        fits = [
            f"{name}: its fit, which may stem from earlier data"
            for name in integrity.FITTED
            if name in done
        ]
        return [some(whole, None), *sorted([*parts, *self._private_parts, *fits])]

    def _other_software(self) -> list[str]:
        manifest = self.release.manifest
        libraries = {
            f"{library} {version} then, and {software()[library]} here"
            for name in manifest["assets"]
            for library, version in software_of(manifest, name).items()
            if software().get(library, version) != version
        }
        return sorted(libraries)

    def _conclusion(self) -> str:
        tally = f"{counted(len(self.passed), 'check')} passed"
        mark = " (synthetic data)" if self.release.manifest["synthetic"] else ""
        if self.failed:
            return f"FAILED{mark}: {some(self.failed, None)}. {tally}."
        if self.release.withdrawal:
            return f"WITHDRAWN{mark}: nothing can be recomputed. Of what is left, {tally}."
        if self.unchecked:
            changed = some(self.unchecked, None)
            return f"Verified in part{mark}: {tally}. The method has changed for: {changed}."
        return f"Verified{mark}: {tally}."
