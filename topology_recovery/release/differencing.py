"""Keeping two reports from singling anyone out between them.

Rounded counts are not enough: shares, means and plots all move with one person. So each part of a
report is compared with what earlier reports showed, and one that differs from any of them by only
a few people is not shown anew.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from topology_recovery.digests import digest
from topology_recovery.privacy import is_small
from topology_recovery.study import serial_of

TRAJECTORIES, BEHAVIOR = "trajectories", "behavior"
# Each part's counts of people: the asset that records them, and the name of its fact.
COUNTED_BY = {
    TRAJECTORIES: ("improvement_labels", "users"),
    BEHAVIOR: ("behavior_groups", "users"),
    "cohort_flow": ("cohort", "users removed"),
    "group_flow": ("behavior_groups", "users removed"),
}

Sketch = dict[str, str]


@dataclass(frozen=True)
class Part:
    """A part of a report: its counts of people, and the `sketches` of those people."""

    counts: dict[str, int]
    sketches: list[Sketch] = field(default_factory=list)


@dataclass(frozen=True)
class Shown:
    """What one report showed. The digests of its `files` and `lists` may be unknown."""

    parts: dict[str, Part]
    files: str | None = None
    lists: str | None = None


def sketches(rows: Sequence[tuple[Any, ...]], key: bytes) -> list[Sketch]:
    """Three sketches of rows (pseudonym, group, post count, content), each finer than the last.

    The first covers pseudonym and group, the second adds the post count, the third the content.
    A sketch puts the rows into 256 buckets by pseudonym, and holds a keyed digest of each bucket.
    So it holds no pseudonym, and two sketches differ in at most as many buckets as people.
    """
    buckets = defaultdict(list)
    for row in sorted(rows):
        buckets[row[0][:2]].append(row)
    return [
        {
            bucket: digest(key.hex(), [row[:columns] for row in bucket_rows])[:8]
            for bucket, bucket_rows in buckets.items()
        }
        for columns in (2, 3, 4)
    ]


def counts_of(manifest: Mapping[str, Any]) -> dict[str, dict[str, int]]:
    assets = manifest["assets"]
    return {part: assets[name]["facts"].get(fact, {}) for part, (name, fact) in COUNTED_BY.items()}


def _buckets_apart(one: Sketch, other: Sketch) -> int:
    return len({bucket for bucket, _ in one.items() ^ other.items()})


def _singles_out(part: str, now: Shown, earlier: Shown) -> bool:
    new, old = now.parts[part], earlier.parts[part]
    # With the same data, only settings differ, and a reader cannot tell whom those moved.
    if (now.files, now.lists) == (earlier.files, earlier.lists) or not any(old.counts.values()):
        return False
    if not (new.sketches and old.sketches):
        names = new.counts.keys() | old.counts.keys()
        return is_small(sum(abs(new.counts.get(n, 0) - old.counts.get(n, 0)) for n in names))
    moved, *changed = map(_buckets_apart, new.sketches, old.sketches)
    # When the private lists have changed, new posts by many others do not hide who has left.
    return any(map(is_small, changed)) or (now.lists != earlier.lists and is_small(moved))


def held_back(
    now: Shown, earlier: Mapping[str, Shown], unpublished: Collection[int]
) -> dict[str, dict[str, Any]]:
    """Each part to hold back: the releases that it is too close to, and the last one's counts."""
    serials = {release: serial_of(release) for release in earlier}
    held = {}
    for part in now.parts:
        too_close = [
            release
            for release in sorted(earlier, key=serials.__getitem__)
            if serials[release] not in unpublished
            and part in earlier[release].parts
            and _singles_out(part, now, earlier[release])
        ]
        if too_close:
            counts = earlier[too_close[-1]].parts[part].counts
            held[part] = {"releases": [serials[release] for release in too_close], "counts": counts}
    return held


def from_manifest(manifest: Mapping[str, Any]) -> Shown:
    """What a release showed, if the study has no record of it, as with formats 1 and 2."""
    held = manifest.get("report", {}).get("held_back", {})
    return Shown({part: Part(c) for part, c in counts_of(manifest).items() if part not in held})
