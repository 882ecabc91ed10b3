"""A monthly refresh and an unchanged rerun against a cold run, and the waits that people feel.

The study is synthetic: by default a twentieth of the first paper's size, with posts of about
180 tokens.
"""

import sys
import tempfile
from pathlib import Path

from corpus import post_counts, write_dumps
from harness import HEADER, command, row

from topology_recovery.study import Study

LOAD = (
    "import topology_recovery.definitions as d; d.defs.get_repository_def().load_all_definitions()"
)


def main(scratch: Path, scale: float = 0.05) -> None:
    study = Study.create(scratch / "refresh", {"behavior": {"year": 2020}})
    write_dumps(study.raw, scale, pieces=5)
    last = max(study.raw.iterdir())
    aside = last.rename(scratch / last.name)
    cold = command("run", study.folder)
    aside.rename(last)
    month, again = command("run", study.folder), command("run", study.folder)
    work = (
        f"Adding a month to 36, {post_counts(scale).sum():,} posts in all, against their cold run"
    )
    row(work, month, cold, 15, len(study.all_releases()) == 2, "See tests/test_months.py")
    row(
        "An unchanged rerun, against that cold run",
        again,
        cold,
        100,
        "up to date" in again.result,
        "",
    )
    print(month.result, file=sys.stderr)
    waits = {
        "`--help`": command("--help"),
        "`status`": command("status", study.folder),
        "`sql`": command("sql", study.folder, "SELECT count(*) FROM raw_posts"),
        "Loading the code location": command("-c", LOAD, program=sys.executable),
    }
    for name, timing in waits.items():
        print(f"| {name} | {timing} | | | | |")


if __name__ == "__main__":
    print(HEADER)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), *map(float, sys.argv[1:]))
