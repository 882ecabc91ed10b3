"""MLflow's UI on a store, refusing every change. `mlflow server` has no such mode."""

import argparse
import os
import re
from collections.abc import Awaitable, Callable

import uvicorn
from fastapi import Request, Response
from fastapi.responses import JSONResponse

# The UI sends these reads as POST. Its GraphQL schema only reads, mutations included. It asks for
# a download's address before it shows any plot, and gives up if that is forbidden.
_READS = re.compile(
    r"/graphql|/(ajax-)?api/[23]\.0/mlflow/(traces/metrics|experiments/search-datasets"
    r"|artifacts/presigned-download-url|(experiments|issues|logged-models|runs|traces)/search)"
)


async def refuse_changes(
    request: Request, handle: Callable[[Request], Awaitable[Response]]
) -> Response:
    path = request.scope["path"]
    only_reads = request.method == "POST" and _READS.fullmatch(path)
    is_assistant = "/mlflow/assistant" in path  # which can start programs on this machine
    if (request.method in ("GET", "HEAD") or only_reads) and not is_assistant:
        return await handle(request)
    refusal = {"error_code": "PERMISSION_DENIED", "message": "This study is served read-only."}
    return JSONResponse(refusal, 403)


def main() -> None:
    """Takes the options of `mlflow server` that `ui` gives to either."""
    parser = argparse.ArgumentParser()
    for option in ("--backend-store-uri", "--default-artifact-root", "--host", "--port"):
        parser.add_argument(option, required=True)
    given = parser.parse_args()

    from mlflow.server import constants

    os.environ[constants.BACKEND_STORE_URI_ENV_VAR] = given.backend_store_uri
    os.environ[constants.ARTIFACT_ROOT_ENV_VAR] = given.default_artifact_root
    from mlflow.server.fastapi_app import app

    app.middleware("http")(refuse_changes)
    uvicorn.run(app, host=given.host, port=int(given.port))


if __name__ == "__main__":
    main()
