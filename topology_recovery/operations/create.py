"""Making a study from Python, by a call that can be repeated as a notebook's cell is."""

import io
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow.parquet as pq
from pydantic_core import to_jsonable_python

from topology_recovery.digests import digest
from topology_recovery.errors import StudyError
from topology_recovery.files import is_present, write_whole
from topology_recovery.ingest.columns import post_columns
from topology_recovery.ingest.folder import survey
from topology_recovery.ingest.source import Tally
from topology_recovery.ingest.streams import reporting_damage
from topology_recovery.progress import LOG
from topology_recovery.settings import Settings
from topology_recovery.settings_file import load_settings, parse_settings, render_settings
from topology_recovery.study import Study
from topology_recovery.wording import counted, some

POSTS_FILE = "posts_from_python.parquet"


def create_or_update(
    folder: Path | str,
    posts: pl.DataFrame | None,
    settings: Mapping[str, Any] | None,
    replace_posts: bool,
) -> Study:
    """`posts` are cells of text. Nothing is written until everything has been checked."""
    study = Study(Path(folder).expanduser().resolve())
    is_new = not study.settings_file.exists()
    values = _plain(settings or {})
    if is_new or (settings is not None and _is_unedited(study)):
        text = _signed(render_settings(values))
        effective = parse_settings(tomllib.loads(text))
    else:
        text, effective = None, _agreeing_settings(study, values)
    if posts is not None:
        _check_posts(study, posts, effective, replace_posts)
    if is_new:
        Study.create(study.folder, values)
    elif changed := _differences(load_settings(study.settings_file), effective):
        LOG.info(f"Changed in study.toml: {some(changed, None)}.")
    if text and text != study.settings_file.read_text(encoding="utf-8"):
        write_whole(study.settings_file, text)
    if posts is not None:
        _save_posts(study, posts)
    return study


def _plain(value: Any) -> Any:
    """As TOML could hold it: paths, dates and numpy's numbers are converted, and None is unset."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items() if item is not None}
    return to_jsonable_python(
        value, fallback=lambda v: v.tolist() if hasattr(v, "tolist") else str(v)
    )


def _signed(text: str) -> str:
    """With a first line that holds the digest of the rest, so that an edit can be detected."""
    return f"# create_study rewrites this file until you edit it ({digest(text)[:8]}).\n{text}"


def _is_unedited(study: Study) -> bool:
    text = study.settings_file.read_text(encoding="utf-8", errors="replace")
    return text == _signed(text.partition("\n")[2])


def _agreeing_settings(study: Study, values: Mapping[str, Any]) -> Settings:
    """A person's own study.toml is never rewritten, so it must say the same already."""
    stored = load_settings(study.settings_file)
    if differing := _differences(stored, load_settings(study.settings_file, values)):
        raise StudyError(
            f"{study.settings_file} has settings of your own, and they differ in "
            f"{some(differing, None)}. Change them there, or leave them out of settings."
        )
    return stored


def _differences(old: Settings, new: Settings) -> list[str]:
    before, after = old.model_dump(), new.model_dump()
    keys = [
        f"{section}.{name}"
        for section, values in after.items()
        if isinstance(values, dict)
        for name in values
        if values[name] != before[section][name]
    ]
    return keys if old.preset == new.preset else ["preset", *keys]


def _check_posts(study: Study, posts: pl.DataFrame, settings: Settings, replace: bool) -> None:
    if posts.is_empty():
        raise StudyError("posts has no rows.")
    (source,) = survey(study.raw, [POSTS_FILE], settings.ingest.files, [])
    post_columns(posts.columns, source, Tally())
    if replace or not is_present(source.path):
        return
    with reporting_damage(source):
        saved = pl.DataFrame(pq.ParquetFile(source.path).read())
    if dropped := [name for name in saved.columns if name not in posts]:
        loss = f"the columns {some(dropped)}"
    elif rows := len(saved.join(posts, saved.columns, "anti")):
        loss = f"{rows:,} of the {counted(len(saved), 'row')}"
        if len(posts) >= len(saved):
            altered = [c.name for c in saved if not c.is_in(posts[c.name].implode()).all()]
            loss += f" (their values differ in {some(altered)})" if altered else ""
    else:
        return
    raise StudyError(
        f"posts lacks {loss} that an earlier call saved in {source.path}. Nothing was changed. "
        "Pass all of the posts together, or replace the saved ones with replace_posts=True."
    )


def _save_posts(study: Study, posts: pl.DataFrame) -> None:
    """The same frame gives the same bytes, so a repeated call leaves the study up to date."""
    path, stream = study.raw / POSTS_FILE, io.BytesIO()
    posts.write_parquet(stream)
    if not path.is_file() or path.read_bytes() != stream.getvalue():
        study.prepare()
        write_whole(path, stream.getvalue(), mode=0o660)
        LOG.info(f"Saved {counted(len(posts), 'row')} as raw/{POSTS_FILE}.")
