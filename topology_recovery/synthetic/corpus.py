"""Writing made-up people's threads as monthly dump files."""

import json
import random
from collections.abc import Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
from xopen import xopen

from topology_recovery.synthetic.people import STAGES, WINDOWS, Person, invent_person
from topology_recovery.synthetic.wording import on_topics, stock

_SUPPORT = ("depression", "Anxiety", "mentalhealth")
_ELSEWHERE = ("CasualConversation", "Hobbies", "AskReddit")
_CRISIS = "SuicideWatch"

Record = dict[str, Any]


def write_corpus(
    folder: Path, people: int = 216, seed: int = 0, null: bool = False
) -> pl.DataFrame:
    """Write RS_ and RC_ files into `folder`, person by person, and return the planted truth.

    The same arguments give the same posts. Every record is marked `"synthetic": true`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    truth = []
    with ExitStack() as stack:
        files: dict[str, IO[str]] = {}
        for number in range(people):
            person = invent_person(number, seed, null)
            for record in _threads(person, number, random.Random(f"words {seed} {number}")):
                month = datetime.fromtimestamp(record["created_utc"], UTC)
                name = f"{'RS' if 'title' in record else 'RC'}_{month:%Y-%m}.zst"
                if name not in files:
                    files[name] = stack.enter_context(xopen(folder / name, "wt", threads=0))
                files[name].write(json.dumps(record | {"synthetic": True}) + "\n")
            truth.append(
                {
                    "username": person.name,
                    "archetype": person.archetype,
                    "label": person.label,
                    "group": person.group,
                    "post_count": len(person.times),
                    "stages": person.stages,
                }
            )
    return pl.DataFrame(truth, schema_overrides={"group": pl.String})


def _community(person: Person, step: int, rng: random.Random) -> str:
    last = step == len(person.times) - 1
    if person.windows[step] < WINDOWS // 2:
        return rng.choice(_SUPPORT if step == 0 or rng.random() < 0.8 else _ELSEWHERE)
    if person.group == "deterioration" and (last or rng.random() < 0.3):
        return _CRISIS
    stays = person.group != "recovery" and (last or rng.random() < 0.7)
    return rng.choice(_SUPPORT if stays else _ELSEWHERE)


def _sentences(person: Person, step: int, rng: random.Random) -> list[str]:
    stage = STAGES[person.stages[person.windows[step]]]
    odds = {
        f"mood_{stage.mood}": 0.9,
        "ask_information": stage.asks_information,
        "ask_emotion": stage.asks_emotion,
        "near_miss": 0.03,
        "self_report": 1 if step in person.reports else 0,
    }
    extras = [stock(kind, rng) for kind, chance in odds.items() if rng.random() < chance]
    return on_topics(person.topics[step], rng) + extras


def _threads(person: Person, number: int, rng: random.Random) -> Iterator[Record]:
    serial = count()
    replies = np.random.default_rng(rng.getrandbits(64))

    def record(author: str | None, time: float, community: str) -> Record:
        if author is None:  # a bystander, who posts too little to join the study
            author = (
                "[deleted]" if rng.random() < 0.03 else f"bystander_{number}_{rng.randrange(500)}"
            )
        post_id = np.base_repr(36**6 + number * 36**2 * 4 + next(serial), 36).lower()
        return {"id": post_id, "author": author, "created_utc": int(time), "subreddit": community}

    for step, time in enumerate(person.times):
        stage = STAGES[person.stages[person.windows[step]]]
        community, sentences = _community(person, step, rng), _sentences(person, step, rng)
        if rng.random() < 0.4:
            post = record(person.name, time, community)
            post |= {"title": sentences[0], "selftext": " ".join(sentences[1:])}
            thread = parent = f"t3_{post['id']}"
        else:
            title = stock(
                "thread_rude" if rng.random() < stage.rude_threads else "thread_civil", rng
            )
            opener = record(None, time - 600, community) | {"title": title, "selftext": ""}
            yield opener
            post, thread = record(person.name, time, community), f"t3_{opener['id']}"
            post |= {"body": " ".join(sentences), "link_id": thread, "parent_id": thread}
            parent = f"t1_{post['id']}"
        yield post
        answer = {"link_id": thread, "parent_id": parent}
        if rng.random() < 0.02:
            yield (
                record("AutoModerator", time + 1, community)
                | answer
                | {"body": "Please read the rules."}
            )
        for _ in range(replies.poisson(stage.replies)):
            body = f"{stock(stage.reply_kind, rng)} {stock('reply_ending', rng)}".strip()
            delay = 60 + rng.expovariate(1 / stage.reply_hours) * 3600
            yield record(None, time + delay, community) | answer | {"body": body}
