"""Write the settings and table references from the code."""

import json
from pathlib import Path

from pydantic import BaseModel

from topology_recovery.assets.graph import NODES
from topology_recovery.settings import CustomScorer, Settings
from topology_recovery.settings_file import parse_settings

GENERATED = "<!-- Written by `make docs`. Edit the code, not this page. -->"


def _shown(value: object) -> str:
    return "" if value is None else f"`{json.dumps(value)}`"


def _section(title: str, default: BaseModel, paper: BaseModel) -> list[str]:
    lines = ["", f"## {title}", "", "| Key | Default | `paper` | Meaning |", "|---|---|---|---|"]
    usual, published = default.model_dump(mode="json"), paper.model_dump(mode="json")
    for key, field in type(default).model_fields.items():
        cells = [_shown(usual[key]), _shown(published[key]) * (published[key] != usual[key])]
        if isinstance(getattr(default, key), BaseModel):
            cells = ["built-in head", ", ".join(published[key]["models"])]
        lines.append(f"| `{key}` | {' | '.join(cells)} | {field.description} |")
    return lines


def settings_page() -> str:
    paper = parse_settings({"preset": "paper"})
    lines = [
        GENERATED,
        "# Settings",
        "",
        'Every key of `study.toml` is optional. `preset = "paper"`, at the top of the file, swaps',
        "the defaults for the published choices. Paths are relative to the study.",
    ]
    for title, section in Settings():
        if isinstance(section, BaseModel):
            lines += _section(f"[{title}]", section, getattr(paper, title))
    scorer = CustomScorer.model_construct()
    lines += _section("Within a scorer", scorer, scorer)
    return "\n".join([*lines, "", "`reads` applies to custom scorers alone.", ""])


def tables_page() -> str:
    lines = [
        GENERATED,
        "# Tables",
        "",
        "All are in the warehouse. Those marked *released* are also in `results.duckdb`, beside",
        "`about` (who may see it) and `fits` (the fitted types and stages). Vectors are in the",
        "warehouse's `cache.vectors`.",
    ]
    for node in NODES.values():
        parents = ", ".join(node.reads) or "raw/"
        parents = "every other asset" if node.name == "release" else parents
        lines += [
            "",
            f"## {node.name}",
            "",
            f"{node.describe(node.tables[0])} Made from {parents}.",
        ]
        for table in node.tables:
            title = "" if table.name == node.name else f"`{table.name}`: one row is {table.row}. "
            lines += ["", title + ("*Released.*" if table.public else "*Private.*"), ""]
            lines += ["| Column | Type | Meaning |", "|---|---|---|"]
            lines += [f"| `{c.name}` | {c.type} | {c.description} |" for c in table.columns]
    return "\n".join([*lines, ""])


PAGES = {"settings.md": settings_page, "tables.md": tables_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        Path(__file__).with_name(name).write_text(page(), encoding="utf-8")
