"""Files in the shapes that researchers have, written for these tests, and as people resave them."""

import csv
import io
import json
import random
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pytest
import xlsxwriter
from helpers import NAMES, read, write_dump
from hypothesis import given, settings
from hypothesis import strategies as st
from xopen import xopen

from topology_recovery.errors import StudyError

NOON = datetime(2020, 3, 14, 15, 9, 26)
EPOCH = 1584198566
ANN, BOB = NAMES.of("ann"), NAMES.of("bob")
LINKS = ["post_id", "kind", "user_id", "community", "parent_id", "parent_kind", "thread_id"]


def as_csv(rows, **dialect):
    csv.writer(stream := io.StringIO(), **dialect).writerows(rows)
    return stream.getvalue()


def write_csv(path, rows, **dialect):
    path.parent.mkdir(exist_ok=True)
    with xopen(path, "wb", threads=0) as stream:
        stream.write(as_csv(rows, **dialect).encode())
    return path


def write_xlsx(path, *sheets):
    options = {"strings_to_formulas": False, "strings_to_urls": False}
    with xlsxwriter.Workbook(path, options | {"default_date_format": "dd/mm/yy hh:mm"}) as book:
        for rows in sheets:
            sheet = book.add_worksheet()
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return path


def test_praw_comments(tmp_path):
    header = [
        "Post ID",
        "Comment ID",
        "Parent ID",
        "Comment Author",
        "Comment Body",
        "Comment Date",
    ]
    rows = [
        ["s", "1e5", "t3_s", "Ann", "One,\nand two", NOON],
        ["s", "b", "t1_1e5", "Deleted", "[deleted]", NOON],
        ["s", "c", "b", "None", "Three", NOON],
        ["s", "d", "s", "", "Four", NOON],
    ]
    posts, _ = read(write_csv(tmp_path / "r_Depression_comments_2020.csv", [header, *rows]))
    assert posts.select(LINKS).rows() == [
        ("1e5", "comment", ANN, "depression", "s", "submission", "s"),
        ("b", "comment", None, "depression", "1e5", "comment", "s"),
        ("c", "comment", None, "depression", "b", "comment", "s"),
        ("d", "comment", None, "depression", "s", "submission", "s"),
    ]
    assert posts["text"].to_list() == ["One,\nand two", None, "Three", "Four"]
    assert set(posts["created_at"]) == {NOON}
    other = write_csv(tmp_path / "depression_users_elsewhere.csv", [header, *rows])
    assert read(other)[0]["community"].null_count() == 4
    assert set(read(other, community="r/BPD")[0]["community"]) == {"BPD"}


def test_praw_submissions_with_the_community_in_the_permalink(tmp_path):
    rows = [
        ["", "id", "created_utc", "title", "selftext", "permalink", "url", "author"],
        [
            0,
            "s",
            f"{EPOCH}.0",
            "A &amp; B",
            "",
            "/r/BPD/comments/s/a/",
            "/r/x/comments/o/",
            "123.0",
        ],
    ]
    posts, _ = read(write_csv(tmp_path / "a.csv", rows))
    assert posts.select(*LINKS, "text", "created_at").rows() == [
        ("s", "submission", NAMES.of("123"), "BPD", None, None, "s", "A & B", NOON)
    ]


def test_created_utc_beats_local_times_and_missing_ids_come_from_the_content(tmp_path):
    header = ["author", "created", "created_utc", "selftext", "subreddit", "title", "timestamp"]
    rows = [["ann", EPOCH + 28_800, EPOCH, text, "BPD", "T", NOON.date()] for text in "aba"]
    posts, _ = read(write_csv(tmp_path / "a.csv", [header, *rows]))
    first, second, third = posts["post_id"]
    assert set(posts["created_at"]) == {NOON} and first == third != second


def test_low_et_al(tmp_path):
    rows = [
        ["subreddit", "author", "date", "post", "n_words", "liwc_time", "tfidf_time", "tfidf_post"],
        ["lonely", "ann", "2020/03/04", "Hello there", 2, 0, 0.0, 0.1],
    ]
    assert read(write_csv(tmp_path / "lonely_post_features.csv", rows))[0].select(
        "kind", "user_id", "community", "created_at", "text"
    ).rows() == [("submission", ANN, "lonely", datetime(2020, 3, 4), "Hello there")]


@pytest.mark.parametrize("old", [False, True])
def test_convokit(tmp_path, old):
    speaker, root = ("user", "root") if old else ("speaker", "conversation_id")
    utterances = [
        {"id": id, root: "s", speaker: who, "reply-to": to, "text": text, "timestamp": EPOCH}
        | {"meta": {"subreddit": "BPD", "permalink": ""}}
        for id, who, to, text in [
            ("s", "ann", None, ""),
            ("a", "bob", "s", "Hi"),
            ("b", "ann", "a", "Yo"),
        ]
    ]
    titles = {"s": {"title": "Title"} if old else {"meta": {"title": "Title"}, "vectors": []}}
    (tmp_path / "conversations.json").write_text(json.dumps(titles))
    posts, _ = read(write_dump(tmp_path / "utterances.jsonl", utterances))
    assert posts.select(*LINKS, "text").rows() == [
        ("s", "submission", ANN, "BPD", None, None, "s", "Title"),
        ("a", "comment", BOB, "BPD", "s", "submission", "s", "Hi"),
        ("b", "comment", ANN, "BPD", "a", "comment", "s", "Yo"),
    ]
    assert read(tmp_path / "conversations.json")[1].format == "skipped"


def test_an_account_export_is_one_person_without_their_address_or_messages(tmp_path):
    link, when = "https://www.reddit.com/r/BPD/comments/s/title/", f"{NOON} UTC"
    start = ["id", "permalink", "date", "ip", "subreddit", "gildings"]
    comments = [[*start, "link", "parent", "body"]] + [
        [id, link + id, when, "192.0.2.1", "BPD", 0, link, parent, "Hi"]
        for id, parent in [("a", ""), ("b", "x")]
    ]
    posts = [[*start, "title", "url", "body"], ["p", "", when, "192.0.2.1", "BPD", 0, "T", "", "B"]]
    paths = write_csv(tmp_path / "comments.csv", comments), write_csv(tmp_path / "posts.csv", posts)
    unnamed = pl.concat(read(path)[0] for path in paths)
    assert unnamed["user_id"].n_unique() == 1 and not unnamed["user_id"].has_nulls()
    assert "192.0.2" not in unnamed.write_csv() and set(unnamed["created_at"]) == {NOON}
    write_csv(tmp_path / "statistics.csv", [["statistic", "value"], ["account name", "Ann"]])
    assert pl.concat(read(path)[0] for path in paths).select(LINKS).rows() == [
        ("a", "comment", ANN, "BPD", "s", "submission", "s"),
        ("b", "comment", ANN, "BPD", "x", "comment", "s"),
        ("p", "submission", ANN, "BPD", None, None, "p"),
    ]
    chat = [["id", "created_at", "username", "body"], ["m", when, "bob", "A private word"]]
    assert read(write_csv(tmp_path / "chat_history.csv", chat))[1].format == "skipped"


def test_a_workbook_with_dates_digit_names_and_two_sheets(tmp_path):
    header = ["title", "text", "Author", "publishing_date"]
    path = write_xlsx(
        tmp_path / "depression.xlsx",
        [["Notes"]],
        [["My posts"], [], header, ["T", "a\r\nb", 12345, NOON.date()]],
        [header, ["=1+1", "", "ann", NOON]],
    )
    assert read(path)[0].select("user_id", "community", "created_at", "text").rows() == [
        (NAMES.of("12345"), "depression", datetime(2020, 3, 14), "T\na\nb"),
        (ANN, "depression", NOON, "=1+1"),
    ]


def test_comments_beside_their_threads_columns_are_not_given_its_author_or_time(tmp_path):
    rows = [
        ["id", "title", "author", "created_utc", "comment_body", "comment_author", "When"],
        ["s", "Title", "ann", EPOCH - 999, "Hi", "bob", NOON],
    ]
    with pytest.raises(StudyError, match=r'their time.*columns = \{ time = "COLUMN" \}'):
        read(path := write_csv(tmp_path / "a.csv", rows))
    posts, _ = read(path, columns={"time": "when"})
    assert posts.select("kind", "user_id", "created_at", "text", "thread_id").rows() == [
        ("comment", BOB, NOON, "Hi", "s")
    ]


def test_columns_can_be_named_and_row_numbers_are_no_ids(tmp_path):
    rows = [
        ["id", "Wer", "Wann", "Was"],
        [1, "ann", "2020-03-14 16:09:26", "Hi"],
        [2, "", EPOCH, "x"],
    ]
    path = write_csv(tmp_path / "a.csv", rows)
    assert read(path)[1].may_hold_posts
    names = {"author": "Wer", "time": "Wann", "text": "Was"}
    posts, _ = read(path, columns=names, time_zone="Europe/Berlin", kind="comment")
    assert posts.select("kind", "created_at").unique().rows() == [("comment", NOON)]
    assert posts["post_id"].str.starts_with("row-").all()
    with pytest.raises(StudyError, match='no column "Wo"'):
        read(path, columns=names | {"community": "Wo"})


HEADER = ["id", "author", "subreddit", "date", "body", "parent_id"]


def table(spell=str, times=(NOON, datetime(2021, 1, 2, 0, 4, 5))):
    text = 'Café; "so",\nthen|more\tor €5'
    return [HEADER] + [[f"c{n}", "ann", "BPD", spell(t), text, "t3_s"] for n, t in enumerate(times)]


def epoch(moment):
    return int(moment.replace(tzinfo=UTC).timestamp())


SPELLINGS = [
    *(
        lambda t, layout=layout: t.strftime(layout)
        for layout in [
            "%Y-%m-%dT%H:%M:%S.000Z", "%Y/%m/%d %H:%M:%S UTC", "%d/%m/%Y %H:%M:%S",
            "%-m/%-d/%Y %-I:%M:%S %p", "%d.%m.%Y, %H:%M:%S", "%-m/%-d/%y %H:%M:%S",
            "%d-%b-%y %H:%M:%S", "%B %-d, %Y at %I:%M:%S %p", "%a, %d %b %Y %H:%M:%S GMT",
            "%a %b %d %H:%M:%S +0000 %Y", "%c", "%Y%m%d %H:%M:%S",
        ]
    ),
    lambda t: f"{t - timedelta(hours=5, minutes=30)}-05:30",
    epoch,
    lambda t: epoch(t) * 1000,
    lambda t: f"{epoch(t):,}",
    lambda t: f"{epoch(t)},0",
    lambda t: f"{epoch(t):,.2f}".translate(str.maketrans(",.", ".,")),
    lambda t: (t - datetime(1899, 12, 30)) / timedelta(days=1),
]  # fmt: skip
SAVINGS = {
    **{f"separator {mark!r}": as_csv(table(), delimiter=mark).encode() for mark in ";\t|"},
    **{code: as_csv(table()).encode(code) for code in ("utf-8-sig", "utf-16", "cp1252")},
    **{f"ends {end!r}": as_csv(table(), lineterminator=end, quoting=1).encode() for end in "\n\r"},
    "no last line end": as_csv(table()).rstrip().encode(),
    "capitals": as_csv(
        [[name.replace("_", " ").upper() for name in HEADER], *table()[1:]]
    ).encode(),
    "titles": b'sep=;\nMy "big" export;;;\n\n' + as_csv(table(), delimiter=";").encode(),
    "empty rows": as_csv(row for line in table() for row in ([], [""] * 6, line)).encode(),
    "header again": as_csv([*table()[:2], HEADER, table()[2]]).encode(),
    "empty columns": as_csv(["", *row, "", ""] for row in table()).encode(),
    **{f"time {spell(NOON)}": as_csv(table(spell)).encode() for spell in SPELLINGS},
}


@pytest.mark.parametrize("saving", SAVINGS)
def test_a_resaved_table_gives_the_same_posts(tmp_path, saving):
    clean, _ = read(write_csv(tmp_path / "clean.csv", table()))
    (path := tmp_path / "saved.csv").write_bytes(SAVINGS[saving])
    posts, tally = read(path)
    assert posts.drop("time_rank").equals(clean.drop("time_rank")) and tally.read == 2
    assert clean["created_at"][0] == NOON


def test_a_date_order_is_settled_by_any_row_or_else_named(tmp_path):
    def day_first(moment):
        return f"{moment:%d/%m/%Y}"

    early = [datetime(2020, 2, 1)] * 25_000
    posts, _ = read(write_csv(tmp_path / "a.csv", table(day_first, [*early, NOON])))
    assert posts["created_at"][0] == early[0]
    path = write_csv(tmp_path / "a.csv", table(day_first, early[:2]))
    with pytest.raises(StudyError, match=r'a\.csv.*column "date".*date_order = "dmy" or "mdy"'):
        read(path)
    assert read(path, date_order="mdy")[0]["created_at"][0] == datetime(2020, 1, 2)
    with pytest.raises(StudyError, match="mix day-first and month-first"):
        read(write_csv(path, table(times=["13/01/2020", "01/13/2020"])))


def test_a_date_and_a_time_in_columns_of_their_own(tmp_path):
    rows = [["user", "Date", "Time", "text"], ["ann", NOON.date(), NOON.time(), "Hi"]]
    assert read(write_csv(tmp_path / "a.csv", rows))[0]["created_at"].item() == NOON


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (as_csv(table(lambda _: "1.58E+09")), "a spreadsheet has rounded"),
        (as_csv(table(lambda t: f"{t} EST")), "zone other than UTC"),
        (as_csv(table())[:-20], "truncated"),
        (as_csv(table()).replace('5",', "5,", 1), "quotation on line 2 does not end"),
        (as_csv([[*row, row[4]] for row in table()]), 'two columns named "body"'),
        (as_csv([row[2:] for row in table()]), "no column is known to hold their author"),
    ],
    ids=range(6),
)
def test_a_table_that_cannot_be_read_names_the_cause(tmp_path, content, message):
    (path := tmp_path / "a.csv").write_text(content, newline="")
    with pytest.raises(StudyError, match=message):
        read(path)


def test_odd_characters_do_not_make_utf_8_into_another_encoding(tmp_path):
    rows = [*table(), ["x", "ann", "BPD", NOON, "\x1b[32m" * 9 + "e\u0301", "t3_s"]]
    texts = read(write_csv(tmp_path / "a.csv", rows))[0]["text"]
    assert texts[0].startswith("Café") and texts[2].endswith("é")


def test_a_ragged_row_is_a_reject_with_its_line(tmp_path):
    posts, tally = read(write_csv(tmp_path / "a.csv", [*table(), [*table()[1], "spilled"]]))
    assert len(posts) == 2 and tally.rejects == [(6, "7 cells under a header of 6")]


def write_as(path, records):
    rows = [list(records[0]), *(list(record.values()) for record in records)]
    if ".csv" in path.suffixes or path.suffix == ".tsv":
        write_csv(path, rows, delimiter="\t" if path.suffix == ".tsv" else ",")
    elif path.suffix == ".xlsx":
        write_xlsx(path, rows)
    elif path.suffix == ".parquet":
        time = pl.from_epoch("created_utc").dt.replace_time_zone("UTC")
        pl.DataFrame(records).with_columns(time.dt.convert_time_zone("Asia/Tokyo")).write_parquet(
            path
        )
    elif path.suffix == ".json":
        path.write_text(json.dumps(records))
    else:
        write_dump(path, records)
    return path


SUFFIXES = [".jsonl", ".zst", ".json", ".csv", ".csv.gz", ".tsv", ".xlsx", ".parquet"]
IDS = st.text("0123456789abcxyz", min_size=5, max_size=7).filter(lambda id: not id.isdigit())
WORDS = st.lists(st.text("ab1é😀,;|\"'=", min_size=1, max_size=5), min_size=1, max_size=4)
POSTS = st.tuples(
    IDS,
    st.none() | IDS,
    st.text("aB0_-", min_size=3, max_size=8),
    st.integers(1_200_000_000, 1_700_000_000),
    WORDS.map(" ".join) | WORDS.map("\n".join),
)


@pytest.mark.parametrize("suffix", SUFFIXES)
@settings(max_examples=15, derandomize=True, deadline=None)
@given(st.lists(POSTS, min_size=1, max_size=5))
def test_posts_survive_each_format(suffix, posts):
    records = [
        {"id": id, "author": author, "subreddit": "BPD", "created_utc": second}
        | {"title": None if parent else text, "body": text if parent else None}
        | {"parent_id": parent and f"t1_{parent}"}
        for id, parent, author, second, text in posts
    ]
    with tempfile.TemporaryDirectory() as folder:
        found, _ = read(write_as(Path(folder) / f"a{suffix}", records))
    assert found.select(
        "post_id", "parent_id", "user_id", pl.col("created_at").dt.epoch("s"), "text", "kind"
    ).rows() == [
        (id, parent, NAMES.of(author), second, text, "comment" if parent else "submission")
        for id, parent, author, second, text in posts
    ]


def damage(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at = rng.randrange(len(content) or 1)
        piece = rng.choice(
            [rng.randbytes(1), b"", b'"', b"\n", b",", b"\0", b"[" * 2000, b"9" * 30]
        )
        content[at : at + rng.choice([0, 1, 1, 9, 10**6])] = piece
    return content


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_damaged_file_gives_rows_or_a_clear_error(tmp_path, suffix):
    records = [
        {"id": f"c{n}", "author": "ann", "created_utc": EPOCH + n, "body": 'So "é",\nno'}
        for n in range(4)
    ]
    path, rng = write_as(tmp_path / f"a{suffix}", records), random.Random(suffix)
    whole, refused = path.read_bytes(), 0
    for _ in range(60):
        path.write_bytes(damage(whole, rng))
        try:
            posts, tally = read(path)
            assert len(posts) + tally.rejected == tally.read
        except StudyError as error:
            assert path.name in str(error)
            refused += 1
    assert refused
