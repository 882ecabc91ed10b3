"""Serving the explorer."""

import secrets
import socket
import sys
import webbrowser
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import uvicorn

from topology_recovery.errors import StudyError
from topology_recovery.explorer.access import LOOPBACK, SHORTEST_TOKEN
from topology_recovery.explorer.app import create_app
from topology_recovery.release.library import Library

USUAL_PORT = 8050


def serve(folder: Path, host: str, port: int | None, token: str | None, show_text: bool) -> None:
    uses_token = bool(token) or host not in LOOPBACK
    if uses_token and len(token or "") < SHORTEST_TOKEN:
        raise StudyError(
            f"Serving on {host} needs an access token of {SHORTEST_TOKEN} characters or more. Set "
            "TOPOLOGY_RECOVERY_TOKEN, or leave out --host and use an SSH tunnel."
        )
    # Other accounts on this machine can reach loopback too, and must not read the posts.
    token = token or (secrets.token_urlsafe(24) if show_text else None)
    app = create_app(Library.open(folder), token, show_text)
    with _listen(host, port) as listener:
        address = f"[{host}]" if ":" in host else host
        url = f"http://{address}:{listener.getsockname()[1]}/" + (
            f"?token={quote(token)}" if token else ""
        )
        print(f"Explorer: {url}\nPress Ctrl+C to stop.", flush=True)
        if sys.stdout.isatty():
            webbrowser.open(url)
        config = uvicorn.Config(app, log_level="warning", access_log=False, proxy_headers=False)
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])


def _listen(host: str, port: int | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for candidate in [USUAL_PORT, 0] if port is None else [port]:
        with suppress(OSError):
            return socket.create_server((host, candidate), family=family)
    raise StudyError(f"Port {port} on {host} cannot be used. Choose another with --port.")
