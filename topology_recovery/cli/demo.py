"""The demo's study."""

import json
from pathlib import Path

from topology_recovery.errors import StudyError
from topology_recovery.study import Study
from topology_recovery.synthetic.corpus import write_corpus
from topology_recovery.synthetic.people import YEAR


def synthetic_study(folder: Path, people: int, seed: int, null: bool) -> Study:
    """Create the study, or open the one that an earlier demo left. It never touches another."""
    marker, options = folder / "demo.json", {"people": people, "seed": seed, "null": null}
    if marker.is_file():
        if json.loads(marker.read_bytes()) != options:
            raise StudyError(f"{folder} holds a demo made with other options. Name a new folder.")
        study = Study.open(folder)
    elif folder.exists() and any(folder.iterdir()):
        raise StudyError(f"{folder} is not empty. Name a new folder for the demo.")
    else:
        study = Study.create(folder, {"study": {"synthetic": True}, "behavior": {"year": YEAR}})
        marker.write_text(json.dumps(options))
    if not (truth := folder / "planted_truth.json").exists():
        print(f"Inventing {people:,} people in {study.raw}", flush=True)
        write_corpus(study.raw, people, seed, null).write_json(draft := folder / ".truth")
        draft.rename(truth)
    return study
