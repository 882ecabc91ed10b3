import re
import runpy
import tomllib
from pathlib import Path

from topology_recovery.settings_file import parse_settings

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_references_are_current():
    for name, page in runpy.run_path(ROOT / "docs" / "reference.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == page(), "run `make docs`"


def test_links_lead_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text("utf-8")):
            assert (target := page.parent / file).exists()
            if anchor:
                assert f"#-{anchor}\n" in target.read_text("utf-8").lower().replace(" ", "-")


def test_examples_of_settings_are_valid():
    examples = [
        e for page in PAGES for e in re.findall(r"(?s)```toml\n(.*?)```", page.read_text("utf-8"))
    ]
    assert len(examples) >= 4
    for example in examples:
        assert parse_settings(tomllib.loads(example)) != parse_settings({})
