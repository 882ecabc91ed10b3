"""Trajectory topology and behaviour stages for research on online mental-health communities.

`create_study`, `open_study` and `open_release` are the Python API. It is imported on first use.
"""

import os
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from topology_recovery.errors import StudyError
from topology_recovery.machine import limit_native_pools

__version__ = "0.3.0"
__all__ = ["Release", "Study", "StudyError", "create_study", "open_release", "open_study"]

# These libraries read the variables at import, so they are set before any of them can load.
os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="true",
    HF_HUB_DISABLE_TELEMETRY="1",
    MLFLOW_DISABLE_TELEMETRY="true",
)
limit_native_pools()

# A checkout keeps assets/ and resources/ beside this package; a wheel has them inside it.
_checkout = Path(__file__).parent.parent
if not (Path(__file__).parent / "assets").is_dir() and (_checkout / "assets").is_dir():
    __path__.append(str(_checkout))

if TYPE_CHECKING:
    from topology_recovery.api import Release, Study, create_study, open_release, open_study
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("topology_recovery.api"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
