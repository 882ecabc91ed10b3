import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
ALLOWED = {r.name: r.specifier for r in map(Requirement, PROJECT["dependencies"])}


@pytest.mark.parametrize(("package", "version"), [("numpy", "2.1.3"), ("duckdb", "2.0.0")])
def test_versions_known_to_fail_are_ruled_out(package, version):
    assert version not in ALLOWED[package]


def test_the_readme_names_the_pythons_that_pip_accepts():
    accepted = list(SpecifierSet(PROJECT["requires-python"]).filter(f"3.{n}" for n in range(30)))
    assert f"Python {accepted[0]} to {accepted[-1]}," in (ROOT / "README.md").read_text("utf-8")
