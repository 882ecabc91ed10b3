"""The planted truth: what each made-up person does, before it is put into words."""

import math
import random
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from topology_recovery.synthetic.wording import HUB, RING, SPOKES

YEAR = 2020
WINDOWS = 26
WINDOW_SECONDS = 14 * 86_400
TOPIC_SENTENCES = 4
ARCHETYPES = ("looping", "flaring", "mixed")
GROUPS = ("recovery", "steady", "deterioration")


class Stage(NamedTuple):
    pace: float  # posts, as a multiple of the person's own rate
    mood: int
    asks_information: float
    asks_emotion: float
    replies: float  # per post
    reply_kind: str
    reply_hours: float
    rude_threads: float


STAGES = {
    "coping": Stage(0.9, 1, 0.05, 0.0, 0.9, "reply_plain", 6, 0.0),
    "advised": Stage(1.3, 2, 0.9, 0.0, 1.4, "reply_advice", 2, 0.0),
    "comforted": Stage(1.3, 2, 0.0, 0.9, 1.4, "reply_comfort", 0.5, 0.0),
    "withdrawn": Stage(0.3, 2, 0.05, 0.1, 0.3, "reply_plain", 24, 0.1),
    "distressed": Stage(1.5, 3, 0.0, 0.8, 0.2, "reply_plain", 30, 0.7),
}
# How often each group is in each of the stages above.
_STAGE_ODDS = {
    "recovery": (6, 4, 2, 1.5, 0.4),
    "steady": (2, 3, 3, 2, 1.5),
    "deterioration": (0.5, 1, 2, 3, 5),
}
_IMPROVES = {"looping": 0.08, "flaring": 0.85, "mixed": 0.4}
_NULL_REPORT_RATE = 0.07  # per post


@dataclass(frozen=True)
class Person:
    name: str
    archetype: str
    group: str | None  # None for those who posted in the year before the behaviour period
    stages: list[str]  # by window
    times: list[int]
    windows: list[int]
    topics: list[list[str]]
    reports: set[int]  # the posts with a self-report
    year: int

    @property
    def label(self) -> str:
        fifth = math.ceil(len(self.times) / 5)
        if any(step < fifth for step in self.reports):
            return "excluded"
        late = any(step >= len(self.times) - fifth for step in self.reports)
        return "improved" if late else "not_improved"


def invent_person(number: int, seed: int, null: bool) -> Person:
    """In `null` mode, labels and groups depend on how much a person posts and on nothing else,
    and everyone wanders among all the topics alike."""
    rng = random.Random(f"{seed} {number}")
    archetype = "wandering" if null else ARCHETYPES[number % 3]
    # Nine people in a row cover each archetype and group. Every fourth nine post a year early.
    year = YEAR - 1 if number // 9 % 4 == 3 else YEAR
    count = min(160, 26 + int(rng.lognormvariate(2.3, 1.0)))
    if null:
        count = min(160, 12 + int(rng.lognormvariate(2.9, 0.9)))
        group = rng.choices(GROUPS, (40 / count, 1, count / 40))[0]
    else:
        group = GROUPS[number // 3 % 3]
    stages = _stages(_STAGE_ODDS["steady" if null else group], rng)
    windows = _windows(stages, count, rng)
    if null:
        reports = {step for step in range(count) if rng.random() < _NULL_REPORT_RATE}
    else:
        reports = {rng.randrange(count // 5)} if rng.random() < 0.05 else set()
        if rng.random() < _IMPROVES[archetype]:
            reports.add(count - 1 - rng.randrange(count // 5))
    return Person(
        name=f"synthetic_person_{number}",
        archetype=archetype,
        group=group if year == YEAR and count >= 24 else None,
        stages=stages,
        times=_times(windows, year, rng),
        windows=windows,
        topics=_topics(archetype, count, rng),
        reports=reports,
        year=year,
    )


def _stages(odds: tuple[float, ...], rng: random.Random) -> list[str]:
    stages: list[str] = []
    while len(stages) < WINDOWS:
        weights = [0 if stages[-1:] == [name] else w for name, w in zip(STAGES, odds, strict=True)]
        left = WINDOWS - len(stages)
        (stage,) = rng.choices(list(STAGES), weights)
        length = left if left < 10 else rng.randint(5, min(8, left - 5))
        stages += [stage] * length
    return stages


def _windows(stages: list[str], count: int, rng: random.Random) -> list[int]:
    """The first and last post fall early and late, so everyone is seen in both halves."""
    inner = rng.choices(range(WINDOWS), [STAGES[stage].pace for stage in stages], k=count - 2)
    return sorted([rng.randrange(3), *inner, WINDOWS - 1 - rng.randrange(3)])


def _times(windows: list[int], year: int, rng: random.Random) -> list[int]:
    """Real posting is bursty: some posts follow another within the hour."""
    start, times = int(datetime(year, 1, 1, tzinfo=UTC).timestamp()), []
    for window, count in zip(*np.unique(windows, return_counts=True), strict=True):
        offsets: list[int] = []
        for _ in range(count):
            burst = offsets and rng.random() < 0.3
            offset = offsets[-1] + rng.randint(60, 3600) if burst else rng.randrange(13 * 86_400)
            offsets.append(offset)
        times += [start + int(window) * WINDOW_SECONDS + offset for offset in sorted(offsets)]
    return times


def _blend(first: str, second: str, share: float, rng: random.Random) -> list[str]:
    on_second = min(TOPIC_SENTENCES, int(share * TOPIC_SENTENCES + rng.random()))
    return [first] * (TOPIC_SENTENCES - on_second) + [second] * on_second


def _topics(archetype: str, count: int, rng: random.Random) -> list[list[str]]:
    """Looping people go round the ring; flaring people leave the hub along ever more spokes;
    mixed people go part of the way round, then out along two spokes."""
    if archetype == "wandering":
        pairs = (rng.sample([HUB, *RING, *SPOKES], 2) for _ in range(count))
        return [_blend(a, b, rng.random(), rng) for a, b in pairs]
    phase, laps = rng.uniform(0, len(RING)), rng.uniform(2, 3)
    spokes = rng.sample(SPOKES, len(SPOKES) if archetype == "flaring" else 2)
    posts = []
    for step in range(count):
        progress = step / count
        if archetype == "looping" or (archetype == "mixed" and progress < 0.5):
            at = phase + progress * len(RING) * (laps if archetype == "looping" else 1)
            posts.append(
                _blend(RING[int(at) % len(RING)], RING[int(at + 1) % len(RING)], at % 1, rng)
            )
        else:
            reach = 0 if step < 5 else min(1, 1.5 * progress)
            posts.append(_blend(HUB, spokes[step % len(spokes)], reach, rng))
    return posts
