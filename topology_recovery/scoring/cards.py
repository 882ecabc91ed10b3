"""The card of a scorer that this project did not train. A head carries its own."""

import re
from collections.abc import Sequence
from typing import Any

from topology_recovery.errors import ModelUnavailable
from topology_recovery.text.models import optional_file


def classifier_card(models: Sequence[tuple[str, str, str]]) -> dict[str, Any]:
    """`models` holds each one's name, source and revision. Licences come from their own cards."""
    licences = []
    for _, source, revision in models:
        try:
            page = optional_file(source, revision, "README.md")
        except ModelUnavailable:  # no score depends on it
            licences.append("unknown, since the model's card was out of reach")
            continue
        licence = page and re.search(r"(?m)^license: *(\S.*)$", page.read_text(encoding="utf-8"))
        licences.append(licence[1] if licence else "none stated")
    return {
        "data": "As described on the models' own cards",
        "credit": ", ".join(name for name, _, _ in models),
        "licence": ", ".join(dict.fromkeys(licences)),
        "limits": "Not fitted by this project. Reads only the start of a long post.",
        "quality": None,
    }
