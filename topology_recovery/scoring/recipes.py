"""How the six built-in heads are made from public labelled data."""

import html
import logging
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from topology_recovery.ingest.tables import read_table
from topology_recovery.scoring.training import Examples, train_head
from topology_recovery.text.classifier import Classifier
from topology_recovery.text.encoder import Encoder
from topology_recovery.text.head import Head
from topology_recovery.text.models import DEFAULT_ENCODER, DEFAULT_MAX_TOKENS, DEFAULT_REVISION

LOG = logging.getLogger("topology_recovery")
SOUGHT_EXAMPLES = Path(__file__).parent / "examples" / "sought_support.csv"
TOXICITY_TEACHER = ("unitary/toxic-bert", "4d6c22e74ba2fdd26bc4f7238f50766b045a0d94")
# Not its label "toxic", which also fires on "I want to die".
TEACHER_LABELS = {"obscene": 1, "insult": 1, "identity_hate": 1}
TEACHER_TEXTS = {"received_information": 3000, "received_emotion": 1500, "depression": 700}
TEACHER_SENTENCES = 14_000


def _detokenize(text: str) -> str:
    text = re.sub(r" (n['’]?t|['’](?:s|re|ll|ve|d|m)|na|ta)\b", r"\1", text)
    return re.sub(r" ([,.!?;:)])|(\() ", r"\1\2", text)


def _without_twitter(text: str) -> str:
    return re.sub(r"\bRT\b|@\w+:?|https?://\S+|\s+", " ", html.unescape(text)).strip(' !"')


@dataclass(frozen=True)
class Recipe:
    file: str | Path
    data: str
    credit: str
    licence: str
    limits: str
    strength: float  # chosen from 0.3, 1, 3 and 10 by cross-validation
    column: str = "label"
    labels: dict[str, float] = field(default_factory=lambda: {"no": 0, "yes": 1})
    spellings: dict[str, str] = field(default_factory=lambda: {"0": "no", "1": "yes", "2": "yes"})
    clean: Callable[[str], str] = str


def _sought(column: str) -> Recipe:
    return Recipe(
        SOUGHT_EXAMPLES,
        data="1,000 invented posts that ship with this package",
        credit="Written and labelled by a language model (model-labelled)",
        licence="MIT",
        limits="Model-labelled, and not the model of Peng et al., which was never published. "
        "Measured only on invented posts, so expect less on real ones.",
        strength=10,
        column=column,
    )


RECIPES = {
    "depression": Recipe(
        "depression.csv",
        data="Reddit posts of the LT-EDI 2022 shared task",
        credit="Kayalvizhi and Thenmozhi; labelled by the task's annotators",
        licence="none stated",
        limits="Signs of depression in one text, not a diagnosis. Fitted on posts from "
        "mental-health communities with the three levels weighted equally and "
        "probabilities sharpened, so scores compare "
        "with each other and are no prevalence.",
        strength=0.3,
        labels={"not depression": 1, "moderate": 2, "severe": 3},
        spellings={},
    ),
    "sought_information": _sought("sought_information"),
    "sought_emotion": _sought("sought_emotion"),
    "received_information": Recipe(
        "advice.csv",
        data="Sentences from replies in two Reddit advice communities",
        credit="Govindarajan et al. 2020; labelled by the study's annotators",
        licence="MIT, copyright 2020 Venkat",
        limits="Detects advice, which is narrower than information. Fitted and measured on "
        "sentences, applied to whole replies.",
        strength=0.3,
        clean=_detokenize,
    ),
    "received_emotion": Recipe(
        "emotional-support.csv",
        data="Reddit replies of EPITOME, with any emotional reaction or none",
        credit="Sharma et al. 2020; labelled by the EPITOME annotators",
        licence="none stated",
        limits="Fitted on replies to people in distress. It does not read the post answered.",
        strength=1,
    ),
    "toxicity": Recipe(
        "offensive.csv",
        data="Tweets, hateful or offensive or neither, and Reddit texts from the other sets",
        credit="Davidson et al. 2017, labelled by crowd workers; the Reddit texts are "
        "model-labelled by unitary/toxic-bert",
        licence="MIT, copyright 2017 Tom Davidson",
        limits="Swearing counts, whoever it is aimed at. Measured on tweets. Classifiers fitted "
        "on these tweets are known to flag African-American English too often.",
        strength=3,
        clean=_without_twitter,
    ),
}


def _examples(recipe: Recipe, folder: Path, encoder: Encoder) -> Examples:
    table = read_table(folder / recipe.file, ["text", recipe.column])
    labels = table.cells[recipe.column].replace(recipe.spellings)
    names = list(recipe.labels)
    table.refuse(~labels.is_in(names), recipe.column, f"Labels are: {', '.join(names)}.")
    texts = [recipe.clean(text) for text in table.cells["text"]]
    targets = np.eye(len(names))[[names.index(label) for label in labels]]
    return Examples(np.array(texts, object), encoder(texts).values, targets)


def _taught_toxicity(reddit: dict[str, Examples], encoder: Encoder) -> Examples:
    """83% of the tweets are offensive. Reddit texts, and above all short sad sentences, keep
    sadness and informality from scoring as toxic."""
    random = np.random.default_rng(0)
    texts = [
        t for name, n in TEACHER_TEXTS.items() for t in random.permutation(reddit[name].texts)[:n]
    ]
    parts = (
        s.strip()
        for post in reddit["depression"].texts
        for s in re.split(r"(?<=[.!?])\s|\n| : ", post)
    )
    short = np.array(sorted({part for part in parts if 8 <= len(part) <= 50}), object)
    texts += random.permutation(short)[:TEACHER_SENTENCES].tolist()
    LOG.info(f"Labelling {len(texts):,} Reddit texts with {TOXICITY_TEACHER[0]}")
    toxic = np.minimum(
        Classifier(*TOXICITY_TEACHER, TEACHER_LABELS, max_tokens=256)(texts).values, 1
    )
    return Examples(np.array(texts, object), encoder(texts).values, np.hstack([1 - toxic, toxic]))


def fit_built_in_heads(folder: Path) -> Iterator[tuple[str, Head]]:
    """`folder` holds the files that the recipes name, each with `text` and `label`."""
    encoder = Encoder(DEFAULT_ENCODER, DEFAULT_REVISION, precision="fp32")
    examples: dict[str, Examples] = {}
    for variable, recipe in RECIPES.items():
        LOG.info(f"Fitting {variable}")
        labelled = examples[variable] = _examples(recipe, folder, encoder)
        extra = _taught_toxicity(examples, encoder) if variable == "toxicity" else None
        card: dict[str, object] = {
            "encoder": DEFAULT_ENCODER,
            "revision": DEFAULT_REVISION,
            "max_tokens": DEFAULT_MAX_TOKENS,
            "labels": recipe.labels,
            **{key: getattr(recipe, key) for key in ("data", "credit", "licence", "limits")},
        }
        yield variable, train_head(labelled, card, [recipe.strength], extra)
