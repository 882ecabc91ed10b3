import json
import tempfile
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from backports import zstd
from helpers import NAMES, comment, read, write_dump
from hypothesis import given, settings
from hypothesis import strategies as st

from topology_recovery.errors import StudyError
from topology_recovery.ingest.cleaning import plain_text
from topology_recovery.ingest.pseudonyms import BOT_NAME, Pseudonyms
from topology_recovery.ingest.streams import MAX_LINE_BYTES

MANY = [comment(f"c{n}", body=f"post {n**3}") for n in range(3000)]


@pytest.mark.parametrize("suffix", [".ndjson", ".zst", ".gz", ".bz2", ".xz"])
def test_every_compression_is_read_whole_or_refused_by_name(tmp_path, suffix):
    path = write_dump(tmp_path / f"RC_2020-01{suffix}", MANY)
    assert read(path)[0]["post_id"].to_list() == [record["id"] for record in MANY]
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(StudyError, match=f"RC_2020-01{suffix} is truncated"):
        read(path)


def test_zstd_with_a_two_gib_window(tmp_path):
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 31})
    data = compressor.compress(json.dumps(comment("a")).encode() + b"\n") + compressor.flush()
    with pytest.raises(zstd.ZstdError, match="too much memory"):
        zstd.decompress(data)
    (path := tmp_path / "RC.zst").write_bytes(data)
    assert len(read(path)[0]) == 1


def test_malformed_lines_are_listed_without_their_content(tmp_path):
    bad = [b'{"id": "secret', b"", {"id": "x", "body": "secret"}, comment("y", day="1999-01-01")]
    bad += [b'{"a":' + b"[" * 100_000, b'{"id":"z","created_utc":1600000000,"body":"\xff"}']
    posts, tally = read(write_dump(tmp_path / "a.json", [*MANY[:9], *bad]))
    assert (len(posts), tally.rejected) == (9, 5)
    assert [line for line, _ in tally.rejects] == [10, 12, 13, 14, 15]
    assert "created_utc" in tally.rejects[1][1] and "secret" not in str(tally.rejects)


def test_spellings_of_real_dumps(tmp_path):
    lines = [
        comment("a", created_utc="1579046400", parent_id="t1_p", link_id="t3_s"),
        comment("b", created_utc=1579046400.0, author="[deleted]", parent_id=1295, link_id="t3_zz"),
        comment("t1_c", body="half an emoji \ud83d", author=12345),
        comment("d", body="[removed]", created_utc="2020-01-15T01:00:00+01:00"),
        {"id": "s", "created_utc": 1579046400, "title": "Title", "selftext": "[deleted]"},
    ]
    path = tmp_path / "a.json"
    path.write_bytes(b"\xef\xbb\xbf" + "\r\n".join(map(json.dumps, lines)).encode())
    posts, _ = read(path)
    assert set(posts["created_at"]) == {datetime(2020, 1, 15)}
    assert posts.select("post_id", "parent_id", "parent_kind", "thread_id").rows()[:3] == [
        ("a", "p", "comment", "s"),
        ("b", "zz", "submission", "zz"),
        ("c", None, None, None),
    ]
    assert posts["user_id"].to_list()[:3] == [NAMES.of("ann"), None, NAMES.of("12345")]
    assert posts["text"].to_list()[2:] == ["half an emoji \ufffd", None, "Title"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"id,body\n1,a\n2,b\n", "mostly not Reddit posts"),
        ("\n".join(map(json.dumps, MANY[:3])).encode("utf-16"), "UTF-8"),
        (b'{"body": "' + b"a" * MAX_LINE_BYTES, "line above the limit"),
    ],
    ids=["table", "utf-16", "endless line"],
)
def test_files_that_are_no_dumps_name_the_cause(tmp_path, content, message):
    (path := tmp_path / "a.json").write_bytes(content)
    with pytest.raises(StudyError, match=message):
        read(path)


def test_a_dump_is_known_without_a_suffix(tmp_path):
    (tmp_path / "README").write_text("About these files")
    assert read(write_dump(tmp_path / "RC_2020-01", MANY[:1]))[1].format == "dump"
    assert read(tmp_path / "README")[1].format == "skipped"


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("wrap", [lambda posts: posts, lambda posts: {"data": posts, "tags": []}])
def test_a_saved_api_answer_gives_the_dumps_posts(tmp_path, wrap, indent):
    (path := tmp_path / "answer.json").write_text(json.dumps(wrap(MANY[:3]), indent=indent))
    assert read(path)[0].equals(read(write_dump(tmp_path / "dump.json", MANY[:3]))[0])


def test_json_about_something_else_is_skipped(tmp_path):
    (path := tmp_path / "dataset-metadata.json").write_text(
        json.dumps({"title": "Posts", "licenses": [{"name": "CC0"}]}, indent=1)
    )
    assert read(path)[1].format == "skipped" and not read(path)[1].may_hold_posts


def test_a_compression_bomb_is_refused_early(tmp_path, monkeypatch):
    monkeypatch.setattr("topology_recovery.ingest.streams.FREE_EXPANSION_BYTES", 2**20)
    path = write_dump(tmp_path / "a.zst", [comment("a", body="a" * 100_000)] * 600)
    with pytest.raises(StudyError, match="over 200 times its size"):
        read(path)


@pytest.mark.parametrize(
    ("markdown", "text"),
    [
        ("&gt; I'm feeling better\n\nGood for you &amp; yours", "Good for you & yours"),
        ("**so** *very* ~~tired~~, 2 * 3 * 4", "so very tired, 2 * 3 * 4"),
        ("see [this](https://example.org/a) or https://example.org/u/bob", "see this or"),
        ("&gt;!spoiler!&lt;\n\n&amp;#x200B;\n\n# Heading", "spoiler\nHeading"),
        ("thanks /u/Some\\_One!", f"thanks /u/{NAMES.of('some_one')}!"),
        ("[ Removed by Reddit ]", None),
        ("[ Removed by Reddit on account of violating the [content policy](/help). ]", None),
    ],
)
def test_plain_text(markdown, text):
    assert plain_text(pl.Series([markdown]), NAMES)[0] == text


def test_pseudonyms_depend_on_the_key_and_not_on_case():
    assert NAMES.of("Ann") == NAMES.of("u/ann") != Pseudonyms(b"other").of("ann")
    assert NAMES.community("u_Ann") == f"u_{NAMES.of('ann')}"


def test_bot_names():
    bots = ["AutoModerator", "a_bot", "a-BOT", "RemindMeBot", "x-ModTeam"]
    names = pl.Series([*bots, "talbot", "robot_fan", "Abbot"])
    assert names.filter(names.str.contains(BOT_NAME)).to_list() == bots


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    st.lists(
        st.binary(max_size=30).filter(lambda line: b"\n" not in line and line.strip())
        | st.dictionaries(
            st.sampled_from(["id", "author", "created_utc", "body", "title", "parent_id"]),
            st.none() | st.integers() | st.floats() | st.text() | st.lists(st.integers()),
        ).map(lambda changes: comment("x") | changes),
        max_size=5,
    )
)
def test_any_line_is_a_post_or_a_reject(lines):
    with tempfile.TemporaryDirectory() as folder:
        posts, tally = read(write_dump(Path(folder) / "a.json", [*MANY[:5], *lines]))
    assert len(posts) + tally.rejected == tally.read == 5 + len(lines)
