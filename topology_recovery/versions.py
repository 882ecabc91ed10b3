"""The version of each method: of an asset, or of what is cached by file or by text.

A stored result holds for as long as its method's version does. `make versions` raises them in
versions.json, and a test fails if the code behind one has changed without that.
"""

import json
from functools import cache
from pathlib import Path

FILE = Path(__file__).with_name("versions.json")


@cache
def version_of(method: str) -> int:
    return int(json.loads(FILE.read_bytes()).get(method, {"version": 1})["version"])


def cache_key(method: str, key: str) -> str:
    """The key under which the present version of a method stores its results."""
    return key if version_of(method) == 1 else f"{key} version {version_of(method)}"


def stated_version(code: str) -> int:
    """From the `code` of a record or a manifest. Formats 1 and 2 give a digest there."""
    return 1 if is_digest(code) else int(code)


def is_digest(code: str) -> bool:
    return len(code) == 16
