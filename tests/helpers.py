"""Making inputs and reading a study, as a user would."""

import json
import subprocess
import sys
import tarfile
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import numpy as np
import polars as pl
from xopen import xopen

from topology_recovery import open_study
from topology_recovery.ingest.folder import stamps, survey
from topology_recovery.ingest.pseudonyms import Pseudonyms
from topology_recovery.ingest.reader import read_posts
from topology_recovery.ingest.source import Tally
from topology_recovery.settings import FileRule
from topology_recovery.settings_file import render_settings
from topology_recovery.study import Study

COMMAND = str(Path(sys.executable).with_name("topology-recovery"))
NAMES = Pseudonyms(b"key")


def seconds(day):
    return int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())


def comment(id, author="ann", day="2020-01-15", body="A quiet day at home.", **more):
    base = {"id": id, "author": author, "created_utc": seconds(day), "subreddit": "depression"}
    return base | {"body": body} | more


def history(author, posts=10, days=100, body="I went for a long walk in the park, number {}."):
    start = seconds("2020-01-01")
    return [
        comment(f"{author}{n}", author, body=body.format(n))
        | {"created_utc": start + n * days * 86_400 // (posts - 1)}
        for n in range(posts)
    ]


def write_dump(path, records):
    with xopen(path, "wb", threads=0) as stream:
        for record in records:
            stream.write(
                (record if isinstance(record, bytes) else json.dumps(record).encode()) + b"\n"
            )
    return path


def read(path, **rule):
    """A file's posts and tally, read as it would be with its folder as raw/."""
    sources = survey(path.parent, stamps(path.parent), [FileRule(**rule)], ["depression"])
    (source,) = (source for source in sources if source.path == path)
    batches = list(read_posts(source, NAMES, tally := Tally()))
    return pl.concat(batches) if batches else pl.DataFrame(), tally


def write_variables(path, users=60, windows=20, seed=0):
    """The deterioration group turns busier and more depressed halfway."""
    random, lines = (
        np.random.default_rng(seed),
        ["user,group,window,depression,post_count,response_count"],
    )
    for user in range(users):
        group = ("recovery", "deterioration")[user % 2]
        for window in range(windows):
            shift = group == "deterioration" and window >= windows // 2
            values = (
                1.2 + shift + random.random() / 2,
                random.poisson(2 + 6 * shift),
                random.poisson(1),
            )
            lines.append(f"u{user},{group},{window},{values[0]:.4f},{values[1]},{values[2]}")
    path.write_text("\n".join(lines) + "\n")
    return path


def configure(study, /, **sections):
    study.settings_file.write_text(render_settings(sections))


def query(study, sql):
    with duckdb.connect(study.warehouse, read_only=True) as connection:
        return connection.sql(sql).pl()


def records(study):
    return {asset: json.loads(text) for asset, text in query(study, "FROM meta.assets").rows()}


def computed_by(study, work):
    """The assets whose bodies ran during `work`."""
    before = records(study)
    work()
    return {asset for asset, record in records(study).items() if record != before.get(asset)}


def refresh(study, names=(), accept_loss=False):
    """The release's folder, or None if it was not asked for."""
    release = open_study(study.folder).run(names, accept_loss=accept_loss)
    return release and release.folder


def ingest(study, **options):
    refresh(study, ["raw_posts"], **options)


def authors(study, names):
    """Which of these people the warehouse has posts by."""
    stored = set(query(study, "SELECT user_id FROM cache.file_posts")["user_id"])
    return [name for name in names if Pseudonyms(study.key()).of(name) in stored]


def stored_study(version, folder):
    """A few invented people, as the release with that format wrote them."""
    with tarfile.open(
        Path(__file__).parent / f"data/synthetic-study-format-{version}.tar.xz"
    ) as tar:
        tar.extractall(folder, filter="data")
    return Study.open(folder)


def cli(*arguments, **options):
    return subprocess.run(
        [COMMAND, *map(str, arguments)], capture_output=True, text=True, **options
    )
