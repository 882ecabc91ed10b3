"""Trajectory topology and behaviour stages for research on online mental-health communities."""

import os
from pathlib import Path

from topology_recovery.machine import limit_native_pools

__version__ = "0.3.0"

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
