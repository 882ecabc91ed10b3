"""The explorer's routes."""

import secrets
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Annotated, Any

import msgspec
import polars as pl
from fastapi import FastAPI, Query, Request, Response
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles

from topology_recovery.errors import NotEnoughData, StudyError
from topology_recovery.explorer import behavior_views, topology_views
from topology_recovery.explorer.access import guard
from topology_recovery.explorer.live import Analysis, Behaviors
from topology_recovery.explorer.posts import latest_posts
from topology_recovery.notes import NewNote, add_note, delete_note, read_notes
from topology_recovery.release.library import Library

Choice = Annotated[str, Query(max_length=2000)]
Pattern = Annotated[str, Query(pattern=r"^\d{1,2}(-\d{1,2}){0,20}$")]

NOBODY = "Nobody in this release has that pseudonym."


def _json(content: Any) -> Response:
    """Faster than FastAPI's encoder, and NaN becomes null."""
    return Response(msgspec.json.encode(content), media_type="application/json")


def create_app(library: Library, token: str | None = None, show_text: bool = False) -> FastAPI:
    if show_text and not (library.study and library.study.warehouse.exists()):
        raise StudyError("--show-text needs the private study. A release holds no text.")
    app = FastAPI(
        openapi_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.middleware("http")(guard(token))
    # Cached by the opened release, not by its name, so each request checks that it still exists.
    behaviors, validation = lru_cache(4)(Behaviors), lru_cache(4)(topology_views.validation)
    drawing = Lock()  # Matplotlib's settings are global
    server_id = secrets.token_hex(8)

    @app.exception_handler(StudyError)
    def refused(_: Request, error: StudyError) -> Response:
        return JSONResponse({"detail": str(error)}, 400)

    @app.exception_handler(NotEnoughData)
    def lacking(_: Request, error: NotEnoughData) -> Response:
        return _json({"missing": str(error)})

    def analysis(release: str, choice: str) -> Analysis:
        try:
            values = msgspec.json.decode(choice, type=dict)
        except (msgspec.MsgspecError, RecursionError):
            raise StudyError("The choice of clusters in the address is not valid.") from None
        return behaviors(library.release(release)).analysis(values)

    @app.get("/api/releases")
    def releases(release: str = "") -> Response:
        """The releases that are served now. An open page polls this.

        `problem` says why the page's `release` is no longer served, or why none is.
        """
        readable, problem = {}, None
        try:
            readable = library.readable()
            if release and release not in readable:
                library.release(release)
        except StudyError as error:
            problem = str(error)
        listed = [
            {"id": name}
            | {k: opened.manifest[k] for k in ("created_at", "synthetic")}
            | {"has_behavior": not opened.asset("stages")["shortfall"]}
            for name, opened in readable.items()
        ]
        return _json(
            {
                "server": server_id,
                "releases": listed,
                "problem": problem,
                "show_text": show_text,
            }
        )

    @app.get("/api/notes")
    def notes() -> Response:
        return _json(read_notes(library.notes_file))

    @app.post("/api/notes")
    def save(note: NewNote) -> Response:
        return _json(add_note(library.notes_file, note))

    @app.delete("/api/notes/{note_id}")
    def delete(note_id: str) -> Response:
        return _json(delete_note(library.notes_file, note_id))

    @app.get("/api/{release}/behavior")
    def behavior(release: str, choice: Choice = "{}") -> Response:
        return _json(behavior_views.overview(analysis(release, choice)))

    @app.get("/api/{release}/pattern")
    def pattern(release: str, pattern: Pattern, choice: Choice = "{}") -> Response:
        result = analysis(release, choice)
        flows = result.table("pattern_flows").filter(pattern=pattern)
        return _json({"flows": flows.to_dicts(), **behavior_views.people_with(result, pattern)})

    @app.get("/api/{release}/transition")
    def transition(release: str, source: int, target: int, choice: Choice = "{}") -> Response:
        result = analysis(release, choice)
        return _json(
            {
                name: result.table(name).filter(from_stage=source, to_stage=target).to_dicts()
                for name in ("stage_transitions", "trigger_variables", "trigger_terms")
            }
        )

    @app.get("/api/{release}/cohort")
    def cohort(release: str) -> Response:
        return _json(topology_views.cohort(library.release(release)))

    @app.get("/api/{release}/person")
    def person(release: str, user: str, seed: int | None = None, choice: Choice = "{}") -> Response:
        opened, windows = library.release(release), []
        if not opened.asset("stages")["shortfall"]:
            windows = behavior_views.person_windows(analysis(release, choice), user).to_dicts()
        path = topology_views.trajectory(opened, user, seed)
        if not path and not windows:
            raise NotEnoughData(NOBODY)
        return _json({"trajectory": path, "windows": windows})

    @app.get("/api/{release}/posts")
    def posts(release: str, user: str) -> Response:
        """Separate from /person, which a page caches: posts can go while the release stays."""
        opened = library.release(release)
        if all(opened.table(name, user_id=user).is_empty() for name in ("stages", "trajectories")):
            raise StudyError(NOBODY)
        if not (show_text and library.study):
            raise StudyError("Posts show only when the explorer is started with --show-text.")
        return _json(latest_posts(library.study, user).to_dicts())

    @app.get("/api/{release}/validation")
    def validated(release: str) -> Response:
        with drawing:
            return _json({"sections": validation(library.release(release))})

    @app.get("/api/{release}/lineage")
    def lineage(release: str, table: str) -> Response:
        return _json(library.release(release).lineage(table))

    @app.get("/api/{release}/csv")
    def as_csv(
        release: str, table: str, choice: Choice = "{}", user: str = "", pattern: str = ""
    ) -> Response:
        opened = library.release(release)
        if table == "group_flows":
            rows = behavior_views.group_flows(analysis(release, choice))
        else:
            rows = opened.table(table) if choice == "{}" else analysis(release, choice).table(table)
        for column, value in (("user_id", user), ("pattern", pattern)):
            if value and column in rows.columns:
                rows = rows.filter(pl.col(column) == value)
        return Response(opened.as_csv(rows), media_type="text/csv")

    @app.get("/api/{release}/report")
    def report(release: str) -> Response:
        policy = (
            "default-src 'none'; img-src data:; style-src 'unsafe-inline'; frame-ancestors 'none'"
        )
        return FileResponse(
            library.release(release).file("report.html"),
            headers={"Content-Security-Policy": policy},
        )

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
    return app
