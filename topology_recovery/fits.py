"""A fit is data: named arrays, with an id made from their content."""

import hashlib
from collections.abc import Mapping

import numpy as np

from topology_recovery.digests import digest

Arrays = Mapping[str, np.ndarray]


def fit_id(arrays: Arrays) -> str:
    return digest({name: hashlib.sha256(a.tobytes()).hexdigest() for name, a in arrays.items()})
