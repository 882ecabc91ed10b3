"""Kills a refresh at random moments, and checks that nothing is lost.

    python tests/kills.py [KILLS] [--cold]

The study is a small synthetic one that gets its last month. With --cold it has never run.
"""

import argparse
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import dagster as dg
from helpers import COMMAND, cli, configure, records

from topology_recovery.cli.demo import synthetic_study
from topology_recovery.release.reader import Release
from topology_recovery.study import Study


def copy_of(study, folder):
    return Study.open(shutil.copytree(study.folder, folder))


def run(study):
    """Seconds taken, the digest of every table, and the releases."""
    started, done = time.monotonic(), cli("run", study.folder)
    assert done.returncode == 0, done.stderr
    tables = {name: record["tables"] for name, record in records(study).items()}
    return time.monotonic() - started, (tables, [path.name for path in study.all_releases()])


def kill_and_resume(study, seconds):
    """Returns the results of the run after the kill."""
    process = subprocess.Popen(
        [COMMAND, "run", study.folder], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    time.sleep(seconds)
    process.kill()
    process.wait()
    for folder in study.all_releases():
        release = Release(folder)
        for table, listed in release.manifest["tables"].items():
            assert release.digest(table) == (listed["rows"], listed["digest"])
        release.close()
    _, results = run(study)
    with dg.DagsterInstance.from_config(str(study.dagster_home)) as instance:
        assert all(found.is_finished for found in instance.get_runs())
    return results


def main(scratch, kills, cold):
    study = synthetic_study(scratch / "study", people=90, seed=0, null=False)
    frozen = {"topology": {"freeze_at_texts": 0, "seeds": 2}, "validation": {"trees": 20}}
    configure(study, study={"synthetic": True}, behavior={"year": 2020}, **frozen)
    if not cold:
        last = [path.rename(scratch / path.name) for path in study.raw.glob("*2020-12*")]
        run(study)
        for path in last:
            path.rename(study.raw / path.name)
    seconds, expected = run(copy_of(study, scratch / "undisturbed"))
    rng = random.Random(0)
    for number in range(1, kills + 1):
        moment, victim = rng.uniform(0, seconds), copy_of(study, scratch / "killed")
        assert kill_and_resume(victim, moment) == expected
        print(f"Kill {number}, at {moment:.1f} of {seconds:.1f} s: the same results", flush=True)
        shutil.rmtree(victim.folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kills", type=int, nargs="?", default=50)
    parser.add_argument("--cold", action="store_true")
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder), **vars(parser.parse_args()))
