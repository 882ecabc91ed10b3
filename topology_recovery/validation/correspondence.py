"""How the results of two fits correspond."""

from collections.abc import Sequence

import polars as pl


def rank_correlations(
    old: pl.DataFrame, new: pl.DataFrame, columns: Sequence[str]
) -> dict[str, float]:
    """Spearman's, over the users that both have."""
    both = old.join(new, "user_id", suffix="_new")
    correlations = both.select(pl.corr(name, f"{name}_new", method="spearman") for name in columns)
    return correlations.row(0, named=True)


def successors(old: pl.DataFrame, new: pl.DataFrame, column: str) -> list[tuple[str, str, float]]:
    """Each old cluster, the new one that most of its rows went to, and their share."""
    keys = [name for name in ("user_id", "window_index") if name in old]
    pairs = old.join(new, keys).select(old=column, new=f"{column}_right").drop_nulls()
    shares = (
        pairs.group_by("old", "new").len().with_columns(pl.col("len") / pl.sum("len").over("old"))
    )
    best = shares.sort("old", "len", "new").unique("old", keep="last", maintain_order=True)
    return [(str(before), str(after), share) for before, after, share in best.rows()]
