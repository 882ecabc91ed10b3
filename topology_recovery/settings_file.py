"""Reading and writing `study.toml`."""

import difflib
import json
import textwrap
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from topology_recovery.errors import StudyError
from topology_recovery.settings import PRESETS, FileRule, Settings

_EXAMPLES: dict[str, object] = {
    "ingest.threads": 4,
    "operations.fresh_within_days": 75,
    "encoder.revision": "main",
    "encoder.batch_tokens": 8192,
    "behavior.year": 2020,
    "behavior.start": "2020-01-01",
    "behavior.end": "2020-12-31",
    "behavior.variables": "mine.csv",
    "behavior.proactive": ["post_count", "sought_emotion"],
    "behavior.reactive": ["response_count"],
}


def load_settings(path: Path, overrides: Mapping[str, Any] | None = None) -> Settings:
    """The preset's defaults, then the file, then a run's overrides."""
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise StudyError(f"{path} is missing, or a link to no file. Restore it.") from None
    except UnicodeDecodeError:
        raise StudyError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise StudyError(f"{path} is not valid TOML: {error}.") from None
    return parse_settings(written, str(path), overrides)


def parse_settings(
    values: Mapping[str, Any],
    source: str = "the settings",
    overrides: Mapping[str, Any] | None = None,
) -> Settings:
    overrides = overrides or {}
    preset = PRESETS.get(str(overrides.get("preset", values.get("preset"))), {})
    try:
        return Settings.model_validate(_merge(_merge(preset, values), overrides))
    except ValidationError as error:
        if overrides:
            parse_settings(values, source)  # raises if the mistake is there without them
            source = "the launchpad's settings"
        problems = "\n".join(f"  {_explain(problem)}" for problem in error.errors())
        raise StudyError(f"Please correct {source}:\n{problems}") from None


def dotted_keys(overrides: Mapping[str, Any]) -> list[str]:
    return [
        f"{name}.{key}" if key else name
        for name, section in overrides.items()
        for key in (section if isinstance(section, Mapping) else [None])
    ]


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Key by key at every depth, so that what a change leaves unsaid stays as it was.

    A scorer's `labels` are one value. Its `head` and its `models` each replace the other.
    """
    merged = dict(base)
    for key, replaced in (("head", "models"), ("models", "head")):
        if changes.get(key):
            merged.pop(replaced, None)
    for name, change in changes.items():
        are_tables = isinstance(change, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = _merge(base[name], change) if are_tables and name != "labels" else change
    return merged


def _keys(model: BaseModel, prefix: str = "") -> Iterator[str]:
    for name, value in model:
        yield prefix + name
        if isinstance(value, BaseModel):
            yield from _keys(value, f"{prefix}{name}.")


def _explain(problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        known = list(_keys(Settings()))
        if key in known:
            section, name = key.split(".", 1)
            return f'"{key}" is written as one key. Put {name} within {section}.'
        if problem["loc"][:2] == ("ingest", "files"):
            known = [f"{key.rpartition('.')[0]}.{name}" for name in FileRule.model_fields]
        misplaced = [k for k in known if k.split(".")[-1] == problem["loc"][-1]]
        nearest = difflib.get_close_matches(key, misplaced or known, n=1, cutoff=0)[0]
        return f"{key} is not a setting. Did you mean {nearest}?"
    if problem["type"] == "value_error":
        return f"{key}: {problem['ctx']['error']}."
    return f"{key} = {_toml(problem['input'])}: {problem['msg']}."


def _toml(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_toml, value))}]"
    if isinstance(value, Mapping):
        value = {key: item for key, item in value.items() if item is not None}
        return "{ " + ", ".join(f"{_toml(k)} = {_toml(v)}" for k, v in value.items()) + " }"
    return json.dumps(value, default=str, ensure_ascii=False)


def render_settings(values: Mapping[str, Any]) -> str:
    """A `study.toml` that sets these values and shows every other key as a comment."""
    settings = parse_settings(values)
    lines = [
        "# Every key is optional. A commented key shows its default, or an example where the",
        "# default is described in words.",
        "",
        f"# {Settings.model_fields['preset'].description}",
        f"preset = {_toml(settings.preset)}",
    ]
    for title, section in settings:
        if not isinstance(section, BaseModel):
            continue
        lines += ["", f"[{title}]"]
        if title == "scorers":
            lines += [
                "# A variable uses its built-in head, or your own `head`, or the mean over Hugging",
                "# Face `models` of each label's probability times its value.",
            ]
        for name, value in section.model_dump(mode="json").items():
            description = type(section).model_fields[name].description or ""
            lines += [f"# {line}" for line in textwrap.wrap(description, 96)]
            # As given, since a rule's defaults, written out, would override an earlier rule.
            if (given := values.get(title, {}).get(name)) is not None:
                lines += [f"{name} = {_toml(given)}", ""]
            else:
                shown = _EXAMPLES[f"{title}.{name}"] if value is None else value
                lines += [f"# {name} = {_toml(shown)}", ""]
        lines.pop()
    return "\n".join(lines) + "\n"
