"""Two reports that may be published single nobody out between them."""

import json
import random
import shutil

import pytest
from helpers import cli, configure, history, query, refresh, write_dump, write_variables

from topology_recovery.cli.forget import forget
from topology_recovery.privacy import about, roughly
from topology_recovery.release.blocks import Results
from topology_recovery.release.differencing import Part, Shown, held_back, sketches
from topology_recovery.study import Study

READY = {"variables": "v.csv", "stages": 3}


def numbers(release):
    listed = json.loads((release / "manifest.json").read_text())["numbers"]
    return {name: number["value"] for name, number in listed.items()}


def test_the_report_after_forgetting_is_the_same_whichever_group_they_were_in(tmp_path, capsys):
    after = []
    for name in ("u0", "u1"):  # one of each group
        study = Study.create(tmp_path / name, {"behavior": READY})
        write_variables(study.folder / "v.csv", users=26, windows=8)
        before = numbers(refresh(study))
        forget(study, name, yes=True)
        after.append(release := refresh(study))
    pages = [(r / "report.html").read_text().replace(r.name, "") for r in after]
    assert pages[0] == pages[1] and before["groups.deterioration"] == "about 15"
    assert all(before[name] == value for name, value in numbers(release).items() if name in before)
    assert query(study, "FROM behavior_groups")["group"].value_counts()["count"].min() == 12
    assert cli("verify", release).returncode == 0 and "unpublished = [1]" in capsys.readouterr().out

    configure(study, behavior=READY, report={"unpublished": [1], "exact_counts": True})
    assert numbers(refresh(study))["groups.deterioration"] == "12"
    write_variables(study.folder / "v.csv", users=32, windows=8)
    assert numbers(refresh(study))["groups.deterioration"] == "15"
    shutil.rmtree(study.releases)  # a report that is out stays out, and its number stays taken
    write_variables(study.folder / "v.csv", users=27, windows=8)
    assert (
        "release 3 by fewer than five" in numbers(release := refresh(study))["held-back.behavior"]
    )
    assert release.name.startswith("0005-")


def shown(people, files="a", lists="a"):
    counts = {g: sum(person[1] == g for person in people) for g in ("recovery", "steady")}
    return Shown({"behavior": Part(counts, sketches(people, b"key"))}, files, lists)


@pytest.mark.parametrize("size", [12, 300, 15_000])
def test_any_change_of_under_five_people_is_held_back(size):
    chance = random.Random(size)
    people = [
        (f"{chance.getrandbits(64):016x}", chance.choice(["recovery", "steady"]), 10)
        for _ in range(size)
    ]
    earlier = {"0001-aaaaaaaa": shown(people)}
    for changed in range(1, 5):
        chance.shuffle(people)
        stayed = people[changed:]
        assert held_back(shown(stayed, lists="b"), earlier, [])["behavior"]["releases"] == [1]
        wrote_more = [(user, group, 11) for user, group, _ in people[:changed]]
        assert held_back(shown(stayed + wrote_more, files="b"), earlier, [])
        edited = [(*person, "other words") for person in people[:changed]]
        assert held_back(shown(stayed + edited, files="b"), earlier, [])
        next_month = [(user, group, 11) for user, group, _ in stayed]
        assert held_back(shown(next_month, "b", "b"), earlier, [])
        assert not held_back(shown(next_month, files="b"), earlier, [])
        assert not held_back(shown(stayed), earlier, []), "a setting moved them, and no data"
        assert not held_back(shown(stayed, lists="b"), earlier, [1])
    assert not held_back(shown(people[10:], lists="b"), earlier, [])


def test_a_release_without_a_record_is_compared_by_its_counts():
    earlier = {"0007-aaaaaaaa": Shown({"behavior": Part({"recovery": 2, "steady": 0})})}
    assert held_back(shown([("ab", "recovery", 3)]), earlier, [])["behavior"]["releases"] == [7]


def test_counts_are_rounded_in_cells_and_in_messages():
    assert [about(n) for n in (0, 4, 5, 12, 13, 1219)] == [
        "0", "fewer than 5", "about 5", "about 10", "about 15", "about 1,220",
    ]  # fmt: skip
    assert [roughly(n) for n in (12, 216, 394_321)] == ["about 10", "about 220", "about 390,000"]
    said = "It needs 20 users (bots: 12; too few posts: 1,234). Share: 0.25. Left out: 7."
    assert Results({"report": {"exact_counts": False}}, None).message(said) == (
        "It needs 20 users (bots: about 10; too few posts: about 1,200). Share: 0.25. "
        "Left out: about 5."
    )


def test_the_history_of_reports_outlives_its_file_and_an_older_backup(tmp_path):
    study = Study.create(tmp_path / "study", {"behavior": READY})
    write_variables(study.folder / "v.csv", users=26, windows=8)
    refresh(study, ["behavior_groups"])
    restored = Study.open(shutil.copytree(study.folder, tmp_path / "backup"))
    refresh(study)
    study.reports_file.unlink()
    shutil.rmtree(study.releases)
    forget(study, "u1", yes=True)
    shutil.copy(study.forgotten_file, restored.forgotten_file)
    release = refresh(restored)
    assert "held-back.behavior" in numbers(release) and release.name.startswith("0002-")


def test_one_persons_change_of_community_is_held_back(study, tiny_bert):
    configure(
        study, encoder={"model": str(tiny_bert)}, communities={"support": []}, topology={"seeds": 1}
    )
    body = "I went for a long walk in the park with the dog, number {}."
    posts = [post for n in range(7) for post in history(f"person{n}", body=f"{n}: {body}")]
    write_dump(study.raw / "a.json", posts)
    refresh(study)
    write_dump(study.raw / "a.json", [p | {"subreddit": "sleep"} for p in posts[:10]] + posts[10:])
    assert "held-back.trajectories" in numbers(refresh(study))
