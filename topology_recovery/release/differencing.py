"""Keeping two reports from singling anyone out between them.

Rounded counts are not enough: shares, means and plots all move with one person. So each part of a
report is compared with what earlier reports showed, and one that differs from any of them by only
a few people is not shown anew.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.files import is_present, write_whole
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
    """The `sketches` are of who is in which group, and then of ever more about them."""

    counts: dict[str, int]
    sketches: list[Sketch] = field(default_factory=list)


@dataclass(frozen=True)
class Shown:
    """What one report showed. The digests of its `files` and `lists` may be unknown."""

    parts: dict[str, Part]
    files: str | None = None
    lists: str | None = None


def sketches(rows: Sequence[tuple[Any, ...]], key: bytes) -> list[Sketch]:
    """Of the first two, three and four columns: a pseudonym, its group, post count and content.

    Each is a keyed digest of the rows in each of 256 buckets, chosen by the pseudonym. Two
    sketches differ in at most as many buckets as people, and neither holds a pseudonym.
    """
    buckets = defaultdict(list)
    for row in sorted(rows):
        buckets[row[0][:2]].append(row)
    return [
        {
            bucket: digest(key.hex(), [row[:columns] for row in own])[:8]
            for bucket, own in buckets.items()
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
    members, *finer = map(_buckets_apart, new.sketches, old.sketches)
    # New posts by many others do not cover for the one who has withdrawn.
    return any(map(is_small, finer)) or (now.lists != earlier.lists and is_small(members))


def held_back(
    now: Shown, earlier: Mapping[str, Shown], unpublished: Collection[int]
) -> dict[str, dict[str, Any]]:
    """The parts that must not be shown anew: the releases at stake, and the last one's counts."""
    serials = {release: serial_of(release) for release in earlier}
    held = {}
    for part in now.parts:
        close = [
            release
            for release in sorted(earlier, key=serials.__getitem__)
            if serials[release] not in unpublished
            and part in earlier[release].parts
            and _singles_out(part, now, earlier[release])
        ]
        if close:
            counts = earlier[close[-1]].parts[part].counts
            held[part] = {"releases": [serials[release] for release in close], "counts": counts}
    return held


def from_manifest(manifest: Mapping[str, Any]) -> Shown:
    """For a release that has no record, as those of formats 1 and 2."""
    held = manifest.get("report", {}).get("held_back", {})
    return Shown({part: Part(c) for part, c in counts_of(manifest).items() if part not in held})


def read_shown(path: Path) -> dict[str, Shown]:
    """By release. It outlasts them, since a published report cannot be pruned."""
    try:
        return (
            msgspec.json.decode(path.read_bytes(), type=dict[str, Shown])
            if is_present(path)
            else {}
        )
    except msgspec.MsgspecError:
        raise StudyError(f"{path} is damaged. Restore it from a backup.") from None


def write_shown(path: Path, shown: Mapping[str, Shown]) -> None:
    write_whole(path, json.dumps({release: asdict(own) for release, own in shown.items()}), 0o600)
