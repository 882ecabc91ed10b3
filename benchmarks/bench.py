"""Every speed benchmark that needs no GPU. `make bench` runs this, on an otherwise idle machine."""

import argparse
import tempfile
from pathlib import Path

import behavior
import encoding
import reading
import refresh
import scale
import topology
from harness import HEADER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--posts", type=Path, help="a folder of real posts to encode")
    parser.add_argument("--variables", type=Path, help="a CSV file of behaviour variables")
    parser.add_argument("--scales", type=float, nargs="*", default=[0.1, 1], help="see scale.py")
    given = parser.parse_args()
    print(HEADER)
    for part in (
        reading.main,
        lambda scratch: encoding.main(scratch, given.posts),
        lambda _: topology.main(),
        lambda _: behavior.main(given.variables),
        refresh.main,
        lambda scratch: scale.main(scratch, given.scales),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            part(Path(scratch))


if __name__ == "__main__":
    main()
