"""A manifest's nested values, as lines."""

import json
from collections.abc import Iterator, Mapping
from typing import Any


def flattened(value: Any, prefix: str = "") -> dict[str, Any]:
    """Nested dictionaries, and lists of them, under dotted keys."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        value = dict(enumerate(value, 1))
    if not isinstance(value, dict):
        return {prefix: value}
    return {
        key: leaf
        for name, inner in value.items()
        for key, leaf in flattened(inner, f"{prefix}.{name}" if prefix else name).items()
    }


def shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def changed_keys(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    return [key for key in {**old, **new} if old.get(key) != new.get(key)]


def changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    for key in changed_keys(old, new):
        before, after = (shown(side[key]) if key in side else "(absent)" for side in (old, new))
        yield f"{key}: {before} -> {after}"
