"""A code version: a digest of its module, and the assets and science that it imports.

Nobody has to remember to raise a number, so a corrected formula cannot leave a stale table.
"""

import re
from functools import cache
from pathlib import Path

import topology_recovery
from topology_recovery import assets
from topology_recovery.digests import digest

_SCIENCE = re.compile(
    r"^\s*from (topology_recovery\.(?!assets\.framework\b)"
    r"(?:assets|ingest|text|topology|validation|behavior|release|privacy|clustering|spreadsheets"
    r"|scoring)[\w.]*) import (\w*)",
    re.MULTILINE,
)


def _path(module: str) -> Path:
    _, *parts = module.split(".")
    root = Path(assets.__file__ if parts[0] == "assets" else topology_recovery.__file__).parent
    return root.joinpath(*parts[parts[0] == "assets" :]).with_suffix(".py")


@cache
def _source(module: str) -> str:
    path = _path(module)
    source = path.read_text(encoding="utf-8")
    templates = sorted(path.parent.glob("templates/*")) if '"templates"' in source else []
    return source + "".join(template.read_text(encoding="utf-8") for template in templates)


def modules_behind(module: str) -> list[str]:
    found, waiting = set(), [module]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            for source, first in _SCIENCE.findall(_source(name)):
                # `from package import module` names one module a line.
                waiting.append(source if _path(source).is_file() else f"{source}.{first}")
    return sorted(found)


@cache
def code_version(module: str) -> str:
    return digest([_source(name) for name in modules_behind(module)])
