"""Filtering whole-Reddit dumps, against the usual zstandard and json.loads script.

The records are synthetic, with the 70 keys of a recent comment. The product's time is that of the
whole command: starting Dagster, checksums, cleaning, pseudonyms and writing raw_posts.
"""

import io
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import zstandard
from harness import HEADER, command, row, timed

from topology_recovery.study import Study

CHOSEN = {"depression", "anxiety", "suicidewatch"}
SETTINGS = {"support": ["depression", "Anxiety"], "crisis": ["SuicideWatch"]}
_NULL = """approved_at_utc approved_by associated_award author_flair_background_color
author_flair_css_class author_flair_template_id author_flair_text author_flair_text_color
banned_at_utc banned_by collapsed_because_crowd_control collapsed_reason collapsed_reason_code
comment_type distinguished likes mod_note mod_reason_by mod_reason_title num_reports removal_reason
report_reasons top_awarded_type unrepliable_reason"""
_FALSE = """archived author_is_blocked author_patreon_flair author_premium can_gild can_mod_post
collapsed edited is_submitter locked no_follow saved score_hidden send_replies stickied"""
_LISTS = "all_awardings author_flair_richtext awarders mod_reports treatment_tags user_reports"
_CONSTANT = (
    dict.fromkeys(_NULL.split())
    | dict.fromkeys(_FALSE.split(), False)
    | {key: [] for key in _LISTS.split()}
    | dict.fromkeys(["controversiality", "downs", "gilded", "total_awards_received"], 0)
    | {"gildings": {}, "author_flair_type": "text", "subreddit_type": "public", "replies": ""}
)


def records(month: int, count: int) -> Iterator[dict[str, Any]]:
    """The chosen communities have 0.3% of the comments, about their share of Reddit."""
    rng = np.random.default_rng(month)
    letters = np.random.default_rng(0).choice(list("etaoinshrdlu"), (20_000, 7))
    vocabulary = np.array(["".join(word[: 2 + n % 6]) for n, word in enumerate(letters)], object)
    words = vocabulary[rng.zipf(1.2, 2_000_000) % len(vocabulary)]
    lengths, starts = rng.lognormal(3.1, 1, count).astype(int) + 1, rng.integers(0, 1.9e6, count)
    authors, places = rng.integers(0, 600_000, count), rng.zipf(1.3, count) % 50_000
    chosen, back = rng.random(count) < 0.003, rng.integers(1, 5000, count)
    first = 36**6 + month * 10**8
    for n in range(count):
        post_id, parent = (np.base_repr(first + i, 36).lower() for i in (n, n - back[n]))
        place = ("depression", "Anxiety", "SuicideWatch")[n % 3] if chosen[n] else f"r{places[n]}"
        second, thread = 1_577_836_800 + (month * count + n) * 2_678_400 // count, parent[:-2]
        varying = {
            "author": f"Person_{authors[n]}",
            "author_fullname": f"t2_{authors[n] * 7919:x}",
            "body": " ".join(words[starts[n] : starts[n] + lengths[n]]),
            "created": second,
            "created_utc": second,
            "id": post_id,
            "link_id": f"t3_{thread}",
            "name": f"t1_{post_id}",
            "parent_id": f"t1_{parent}" if n % 2 else f"t3_{thread}",
            "permalink": f"/r/{place}/comments/{thread}/{'_'.join(words[n : n + 6])}/{post_id}/",
            "retrieved_on": second + int(back[n]),
            "score": int(back[n] % 17),
            "subreddit": place,
            "subreddit_id": f"t5_{places[n] * 7919:x}",
            "subreddit_name_prefixed": f"r/{place}",
            "ups": int(back[n] % 17),
        }
        yield _CONSTANT | varying


def write(path: Path, month: int, count: int, window_log: int) -> int:
    import msgspec

    options = zstandard.ZstdCompressionParameters.from_level(3, window_log=window_log)
    encode, size = msgspec.json.Encoder(order="sorted").encode, 0
    with zstandard.open(path, "wb", zstandard.ZstdCompressor(compression_params=options)) as stream:
        for record in records(month, count):
            stream.write(line := encode(record) + b"\n")
            size += len(line)
    return size


def usual_script(folder: Path, context: bool) -> Callable[[], set[str]]:
    def each() -> Iterator[tuple[str, dict[str, Any]]]:
        for path in sorted(folder.iterdir()):
            reader = zstandard.ZstdDecompressor(max_window_size=2**31).stream_reader(
                path.open("rb")
            )
            for line in io.TextIOWrapper(io.BufferedReader(reader, 2**20), "utf-8"):
                yield line, json.loads(line)

    def work() -> set[str]:
        kept = {r["id"]: (line, r) for line, r in each() if r["subreddit"].lower() in CHOSEN}
        if context:
            members = {r["author"] for _, r in kept.values()}
            kept = {r["id"]: (line, r) for line, r in each() if r["author"] in members}
            own, parents = ({r[key] for _, r in kept.values()} for key in ("name", "parent_id"))
            kept |= {
                r["id"]: (line, r)
                for line, r in each()
                if r["name"] in parents or r["parent_id"] in own
            }
        with tempfile.TemporaryFile("w") as output:
            output.writelines(line for line, _ in kept.values())
        return set(kept)

    return work


def product(folder: Path, raw: Path, context: bool) -> tuple[Any, set[str]]:
    ingest = {"filter": True, "context": context}
    study = Study.create(folder, {"ingest": ingest, "communities": SETTINGS})
    (study.raw / "dumps").symlink_to(raw)
    timing = command("run", folder, "--select", "raw_posts")
    with duckdb.connect(study.warehouse, read_only=True) as connection:
        return timing, {id for (id,) in connection.sql("SELECT post_id FROM raw_posts").fetchall()}


def race(scratch: Path, files: int, per_file: int, contexts: list[bool]) -> None:
    with tempfile.TemporaryDirectory(dir=scratch) as folder, ProcessPoolExecutor(2) as pool:
        (raw := Path(folder) / "dumps").mkdir()
        paths = [raw / f"RC_2020-0{month + 1}.zst" for month in range(files)]
        size = sum(pool.map(write, paths, range(files), repeat(per_file), repeat(31)))
        for context in contexts:
            work = "communities" + " and context" * context
            ours, kept = product(Path(folder) / work, raw, context)
            peer = timed(usual_script, raw, context)
            work = f"Filtering {size / 1e9:.1f} GB in {files} files: {work}"
            row(work, ours, peer, 3, kept == peer.result, f"The same {len(kept):,} posts")


def main(scratch: Path, per_file: int = 700_000) -> None:
    race(scratch, 4, per_file, [False, True])
    # Real dumps are many times the size of their 2 GiB window, so its memory is used again.
    race(scratch, 2, 6 * per_file, [False])
    peaks = []
    for count in (per_file // 2, per_file * 2):
        (one := scratch / f"one of {count}").mkdir()
        size = write(one / "RC_2020-01.zst", 0, count, 23)
        peaks.append(f"{product(scratch / str(count), one, False)[0]} for {size / 1e9:.1f} GB")
    print(f"| Filtering one file with an 8 MiB window | {'; '.join(peaks)} | | | | |")


if __name__ == "__main__":
    print(HEADER)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *map(int, sys.argv[1:]))
