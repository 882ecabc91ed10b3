"""Comparing two versions of a table, row by row."""

from dataclasses import dataclass

import polars as pl

from topology_recovery.wording import counted, some

# Tolerances for rounding, since another processor may add in another order.
RELATIVE_ROUNDING = 1e-9
ABSOLUTE_ROUNDING = 1e-12

# The columns that identify a row, in whichever table has them. Rows that share all of these, such
# as a diagram's bars, are matched in sorted order.
_KEY_COLUMNS = (
    "user_id", "seed", "step", "dimension", "window_index", "first_window", "first_day", "place",
    "feature_set", "baseline", "split", "metric", "feature", "subgroup", "adjusted", "statistic",
    "proxy", "measure", "experiment", "configuration", "rule", "community", "checksum",
    "side", "type", "variable", "clustering", "k", "cluster", "stage", "position", "channel",
    "value", "pattern", "group", "source", "target", "from_stage", "to_stage", "term", "archetype",
)  # fmt: skip
# In a table with a user_id, these are results and not keys.
_RESULTS_OF_A_USER = ("stage", "group", "archetype")


@dataclass(frozen=True)
class Difference:
    added: int
    removed: int
    changed: int
    columns: dict[str, int]  # changed rows, by column
    unmatched_columns: list[str]

    def describe(self, added: str = "added", removed: str = "removed") -> str:
        """Empty if there is none."""
        counts = {added: self.added, removed: self.removed, "changed": self.changed}
        parts = [f"{counted(count, 'row')} {what}" for what, count in counts.items() if count]
        if self.columns:
            parts[-1] += f", in {some(f'{name} ({n:,})' for name, n in self.columns.items())}"
        if self.unmatched_columns:
            parts.append(f"columns {added} or {removed}: {some(self.unmatched_columns)}")
        return "; ".join(parts)


def compare(old: pl.DataFrame, new: pl.DataFrame) -> Difference:
    """Whatever the order of the rows and the width of the numbers."""
    shared = [name for name in old.columns if name in new.columns]
    unmatched = sorted({*old.columns} ^ {*new.columns}) if len(old) and len(new) else []
    if not (len(old) and len(new) and shared):
        return Difference(len(new), len(old), 0, {}, unmatched)
    keys = [
        n
        for n in shared
        if n in _KEY_COLUMNS and not ("user_id" in shared and n in _RESULTS_OF_A_USER)
    ]
    both = pl.concat([old.select(shared), new.select(shared)], how="vertical_relaxed")
    place = pl.int_range(pl.len()).over(keys) if keys else pl.int_range(pl.len())
    before, after = (
        side.sort(pl.all()).with_columns(_place=place)
        for side in (both[: len(old)], both[len(old) :])
    )
    pairs = before.join(after, [*keys, "_place"], nulls_equal=True, suffix=" now")
    differs = pl.DataFrame(
        {name: _differs(pairs[name], pairs[f"{name} now"]) for name in shared if name not in keys}
    )
    return Difference(
        added=len(new) - len(pairs),
        removed=len(old) - len(pairs),
        changed=differs.select(pl.any_horizontal(pl.all()).sum()).item() if len(differs) else 0,
        columns={column.name: int(column.sum()) for column in differs if column.any()},
        unmatched_columns=unmatched,
    )


def _differs(old: pl.Series, new: pl.Series) -> pl.Series:
    if not old.dtype.is_float():
        return old.ne_missing(new)
    close = old.is_close(new, abs_tol=ABSOLUTE_ROUNDING, rel_tol=RELATIVE_ROUNDING)
    return ~(old.eq_missing(new) | close.fill_null(False))
