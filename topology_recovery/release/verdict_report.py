"""The report's opening: the verdict, what it could have detected, and the effects behind it."""

from typing import Any

import polars as pl

from topology_recovery.privacy import about
from topology_recovery.questions.verdicts import (
    ADDS_SIGNAL,
    IMPROVEMENT,
    LEVEL,
    NO_EVIDENCE,
    REVERSED,
    SAME,
    SMALLEST_GROUP,
    TOO_FEW,
    UNCLEAR,
    WEAKER,
)
from topology_recovery.release.blocks import (
    Block,
    Grid,
    Results,
    Section,
    Sentence,
    Text,
    estimate_cell,
    missing,
    probability,
    traced,
)
from topology_recovery.topology.features import FEATURES, MEASURES, PAPER_MEASURES

COMMUNITIES_SHOWN = 15
_ALIKE = "among people alike in activity, sentiment, community and kind of post"
_MEANINGS = {
    ADDS_SIGNAL: "Topology adds signal. In this corpus, the paper's three features go with "
    f"self-reported improvement {_ALIKE}.",
    NO_EVIDENCE: "No evidence that topology adds anything. In this corpus, the paper's three "
    f"features do not clearly go with self-reported improvement {_ALIKE}.",
    TOO_FEW: "Too few users to tell whether topology adds anything. This study could miss an "
    "effect of half a standard deviation, which is about what the paper reports.",
}
_IN_REVERSE = {
    SAME: " But it may not be about improving: people who report improvement only at the start "
    "of their history differ in the same direction, and not clearly less.",
    WEAKER: " People who report improvement only at the start of their history do not show it as "
    "much.",
    UNCLEAR: " Whether it is about improving is open: the study cannot tell whether people who "
    "report improvement only at the start of their history show the same.",
}
# Releases of formats 1 and 2 judged by the forests' gain in AUC, and are shown as they were made.
_MEANINGS_BY_AUC = {
    ADDS_SIGNAL: "Topology adds signal. In this corpus, the shape of a person's posts predicts "
    "self-reported improvement beyond how much they post and their sentiment.",
    NO_EVIDENCE: "No evidence that topology adds anything. In this corpus, the shape of a "
    "person's posts did not clearly predict self-reported improvement beyond how much they post "
    "and their sentiment.",
    TOO_FEW: "Too few users to tell whether topology adds anything to activity and "
    "sentiment. A verdict needs 20 users who report improvement and 20 who do not.",
}
_NONE_ALONE = "None of the three clearly differs on its own."
_TITLES = {measure.name: measure.title for measure in MEASURES}


def has_residual_test(results: Results) -> bool:
    return "verdicts" in results.manifest["tables"]


def _row(results: Results, question: str) -> dict[str, Any]:
    return results.table("verdicts").filter(question=question).row(0, named=True)


def _is_tested(results: Results, question: str) -> bool:
    return not results.shortfall("verdicts") and _row(results, question)["p_value"] is not None


@traced
def _verdict_by_auc(results: Results) -> Text:
    verdict = results.facts("validation_metrics").get("verdict", TOO_FEW)
    return Text("verdict", _MEANINGS_BY_AUC[verdict], "verdict")


@traced
def _verdict(results: Results) -> Text:
    if results.shortfall("verdicts"):
        return Text("verdict", _MEANINGS[TOO_FEW], "verdict")
    row = _row(results, IMPROVEMENT)
    return Text(
        "verdict", _MEANINGS[row["verdict"]] + _IN_REVERSE.get(row["reversed"], ""), "verdict"
    )


def _test_sentence(key: str, opening: str, row: dict[str, Any]) -> Text:
    """Its counts are always rounded, or a small label could be had from them by subtraction."""
    power = "It has too few cases to be likely to find an effect of any size."
    if row["detectable_effect"] is not None:
        power = "It would find an effect of {detectable_effect:.2f} SD four times in five."
    sentence = Sentence(
        f"{opening} The joint test of the paper's three features has a p-value of {{p}}. {power}",
        cases=about(row["cases"]),
        users=about(row["users"]),
        p=probability(row["p_value"]),
        detectable_effect=row["detectable_effect"],
    )
    return Text(key, sentence)


@traced
def _test(results: Results) -> Text:
    opening = "Of {users} users, {cases} report improvement."
    return _test_sentence("verdict", opening, _row(results, IMPROVEMENT))


@traced
def _untested(results: Results) -> Text:
    row = _row(results, IMPROVEMENT)
    reason = "A test needs ten users who report improvement and ten who do not."
    if min(row["cases"], row["users"] - row["cases"]) >= SMALLEST_GROUP:
        reason = "Nothing is left to test: the covariates determine the label, or the features."
    return Text("verdict.untested", reason, "missing")


@traced
def _reversed_test(results: Results) -> Text:
    opening = (
        "The label reversed in time is a report in the first fifth of a user's posts and none in "
        "the last."
    )
    if not _is_tested(results, REVERSED):
        return Text("reversed.untested", f"{opening} Too few users have it for a test.")
    opening += " Of {users} users, {cases} have it."
    return _test_sentence("reversed", opening, _row(results, REVERSED))


@traced
def _findings(results: Results) -> Text:
    """Names every measure that the table below marks, so that the two cannot seem to disagree."""
    clear = results.table("effects").filter(pl.col("q_value") <= LEVEL, question=IMPROVEMENT)
    own, further = (
        "; ".join(
            f"{_TITLES[name]} is {'higher' if estimate > 0 else 'lower'}"
            for name, estimate in clear.select("measure", "estimate").rows()
            if (name in FEATURES) == is_deciding
        )
        for is_deciding in (True, False)
    )
    text = f"In those who report improvement, {own}." if own else _NONE_ALONE
    if further:
        text += f" Of the measures that do not decide the verdict: {further}."
    return Text("verdict.findings", text)


@traced
def _effects(results: Results) -> Grid:
    effects = results.table("effects")
    own, reverse = (effects.filter(question=question) for question in (IMPROVEMENT, REVERSED))
    rows = [
        [
            _TITLES[name],
            estimate_cell(own.filter(measure=name)),
            probability(q_value),
            estimate_cell(reverse.filter(measure=name)),
        ]
        for name, q_value in own.select("measure", "q_value").rows()
    ]
    return Grid(
        "effects",
        "Improved less not improved, adjusted",
        ["Measure", "Effect (SD)", "q", "Reversed label (SD)"],
        rows,
        f"In standard deviations {_ALIKE}, with 95% intervals. The intervals are for each measure "
        "alone. q allows for testing them all, and a measure is a finding only if its q is at most "
        "0.05. The first three decide the verdict. A dash marks too few users with that "
        "measure. These are associations, not causes.",
        row_keys=own["measure"].to_list(),
    )


@traced
def _communities(results: Results) -> Grid:
    effects = results.table("community_effects").filter(question=IMPROVEMENT)
    sizes = (
        effects.select("community", "users", "cases")
        .unique()
        .filter(pl.col("community").is_not_null(), pl.col("users") >= 2 * SMALLEST_GROUP)
        .sort("users", "community", descending=[True, False])
    )
    rows = []
    for name, users, cases in sizes.head(COMMUNITIES_SHOWN).rows():
        cells = [estimate_cell(effects.filter(community=name, measure=m)) for m in FEATURES]
        rows.append([name, about(users), about(cases), *cells])
    return Grid(
        "communities",
        "By main community",
        ["Community", "Users", "Improved", *(f"{m.abbreviation} (SD)" for m in PAPER_MEASURES)],
        rows,
        "The same effects within the largest communities, given ten users of each label. They "
        "show where an effect comes from and are no further tests: of many intervals, some will "
        "miss zero by chance.",
    )


def verdict_section(results: Results) -> Section:
    blocks: list[Block]
    if not has_residual_test(results):
        blocks = [_verdict_by_auc(results), *missing(results, "validation_metrics")]
    elif not _is_tested(results, IMPROVEMENT):
        blocks = [_verdict(results), *(missing(results, "verdicts") or [_untested(results)])]
    else:
        parts = (_verdict, _test, _findings, _reversed_test, _effects, _communities)
        blocks = [part(results) for part in parts]
    return Section("Verdict", [b for b in blocks if not isinstance(b, Grid) or b.rows])
