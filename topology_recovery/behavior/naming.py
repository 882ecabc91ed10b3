"""Plain-language names for types and stages."""

from collections.abc import Mapping, Sequence

import numpy as np

from topology_recovery.behavior.merging import members

NOTABLE = 0.3  # standard deviations from the mean

# A variable's words when it is low, and when it is high.
_WORDS = {
    "depression": ("milder depression", "deeper depression"),
    "post_count": ("few posts", "frequent posts"),
    "interval_days": ("short silences", "long silences"),
    "sought_information": ("rarely asks for advice", "asks for advice"),
    "sought_emotion": ("rarely asks for comfort", "asks for comfort"),
    "toxicity": ("answers civil posts", "answers toxic posts"),
    "response_count": ("few replies", "many replies"),
    "response_time": ("quick replies", "slow replies"),
    "received_information": ("gets little advice", "gets advice"),
    "received_emotion": ("gets little comfort", "gets comfort"),
}


def _words(variable: str, deviation: float) -> str:
    plain = variable.replace("_", " ")
    return _WORDS.get(variable, (f"low {plain}", f"high {plain}"))[int(deviation > 0)]


def cluster_names(deviations: np.ndarray, variables: Sequence[str]) -> list[str]:
    """A distinct name for each row of `deviations` (clusters, variables), in standard deviations:
    its two most notable variables, and more where two clusters would share a name."""
    # Silences only restate the post count.
    usable = [
        i for i, v in enumerate(variables) if v != "interval_days" or "post_count" not in variables
    ]
    traits = [
        [
            _words(variables[i], row[i])
            for i in sorted(usable, key=lambda i: -abs(row[i]))
            if abs(row[i]) >= NOTABLE
        ]
        for row in deviations
    ]
    names = []
    for index, own in enumerate(traits):
        others = traits[:index] + traits[index + 1 :]
        size = 2
        while size < len(own) and any(set(other[:size]) == set(own[:size]) for other in others):
            size += 1
        names.append(", ".join(own[:size]) or "near the average")
    return [
        f"{n} ({names[: i + 1].count(n)})" if names.count(n) > 1 else n for i, n in enumerate(names)
    ]


def names_after_merging(
    fitted: np.ndarray,
    merged: Mapping[int, np.ndarray],
    numbers: np.ndarray,
    variables: Sequence[str],
) -> list[str]:
    """A distinct name for each remaining cluster, from the deviations before and after merging.
    One that was not merged keeps the name that it has without any merge."""
    before = cluster_names(fitted, variables)
    kept = {number: before[own[0]] for number, own in members(numbers).items() if len(own) == 1}
    after = cluster_names(np.array([*merged.values()]), variables)
    return [
        kept.get(number, f"{name} (merged)" if name in kept.values() else name)
        for number, name in zip(merged, after, strict=True)
    ]
