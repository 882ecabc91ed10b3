import pytest

from topology_recovery.behavior.ready_made import read_variables
from topology_recovery.errors import StudyError
from topology_recovery.ingest.pseudonyms import Pseudonyms

CLEAN = """user,group,window,depression,post_count,sought_emotion
zoé,recovery,0,1.25,2,0.5
zoé,recovery,1,,0,0
zoé,recovery,3,2.5,1,1
"""


def read(tmp_path, content):
    (path := tmp_path / "mine.csv").write_bytes(
        content if isinstance(content, bytes) else content.encode()
    )
    return read_variables(path, Pseudonyms(b"key"))


def test_gaps_are_empty_windows_and_scores_of_nothing_are_null(tmp_path):
    groups, variables = read(tmp_path, CLEAN)
    assert groups.select("group", "post_count").rows() == [("recovery", 3)]
    assert variables.drop("user_id").rows() == [
        (0, 1.25, 2, 0.5),
        (1, None, 0, None),
        (2, None, 0, None),
        (3, 2.5, 1, 1),
    ]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r\n").encode("cp1252"),
        CLEAN.encode("utf-8-sig"),
        "My variables,,,,,\n\n" + CLEAN.replace("\n", "\n,,,,,\n"),
        CLEAN.upper().replace("_", " ").replace(",", ", "),
        CLEAN.replace(",,", ",NA,").rstrip(),
    ],
)
def test_a_file_as_people_save_it_gives_the_same(tmp_path, content):
    assert read(tmp_path, content)[1].equals(read(tmp_path, CLEAN)[1])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("2.5", "high"), 'line 4: depression is "high"'),
        (CLEAN.replace("recovery,3", "recovery,1"), "line 4.*already has a row"),
        (CLEAN.replace("recovery,3", "steady,3"), "line 4.*another group"),
        (CLEAN.replace("recovery", "better"), "line 2.*The groups are"),
        (CLEAN.replace("recovery,3", "recovery,20200101"), "line 4.*whole numbers"),
        (CLEAN.replace("window", "week"), "header row with the columns user, group, window"),
        (CLEAN + "zoé,recovery\n", "line 5: 2 cells"),
        ("user;group;window;depression\na;steady;0;1,250\n", "decimals or thousands"),
    ],
)
def test_a_wrong_or_ambiguous_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(StudyError, match=message):
        read(tmp_path, content)
