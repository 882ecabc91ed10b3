"""Composing varied sentences from the invented wording."""

import random
import tomllib
from collections.abc import Sequence
from pathlib import Path

_WORDING = tomllib.loads((Path(__file__).parent / "wording.toml").read_text(encoding="utf-8"))
_TOPICS = _WORDING["hub"] | _WORDING["ring"] | _WORDING["spokes"]

HUB: str = next(iter(_WORDING["hub"]))
RING: list[str] = list(_WORDING["ring"])
SPOKES: list[str] = list(_WORDING["spokes"])


def stock(kind: str, rng: random.Random) -> str:
    return str(rng.choice(_WORDING["sentences"][kind]))


def on_topics(topics: Sequence[str], rng: random.Random) -> list[str]:
    """A sentence on each topic, in random order."""
    sentences = []
    for topic in rng.sample(topics, len(topics)):
        if rng.random() < 0.6:
            when = rng.choice(_WORDING["frames"]["when"])
            event = rng.choice(_TOPICS[topic]["events"])
            sentence = f"{when} {event}.".strip()
        else:
            frame = rng.choice(_WORDING["frames"]["about"])
            sentence = frame.format(rng.choice(_TOPICS[topic]["things"]))
        sentences.append(sentence[0].upper() + sentence[1:])
    return sentences
