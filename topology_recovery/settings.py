"""Every setting of a study, with its default and its meaning.

The descriptions here are the comments in a new `study.toml` and the help in Dagster's launchpad.
"""

import re
from datetime import date
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

# The mental-health communities of Low et al. 2020, apart from r/SuicideWatch.
SUPPORT_COMMUNITIES = [
    "EDAnonymous", "addiction", "alcoholism", "adhd", "Anxiety", "autism", "bipolarreddit", "BPD",
    "depression", "HealthAnxiety", "lonely", "ptsd", "schizophrenia", "socialanxiety",
    "mentalhealth", "COVID19_support",
]  # fmt: skip


def _community_names(names: list[str]) -> list[str]:
    return sorted({n.strip().lower().removeprefix("/").removeprefix("r/") for n in names})


Names = Annotated[list[str], AfterValidator(_community_names)]


def _one_side(names: list[str]) -> list[str]:
    if len(names) < 2 or not any(
        all(re.fullmatch(rf"{side}\d+", n) for n in names) for side in "pr"
    ):
        raise ValueError('give two or more types of one side, as in ["p1", "p2"]')
    return names


TypeMerge = Annotated[list[str], AfterValidator(_one_side)]
Kinds = Annotated[list[Literal["submission", "comment"]], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, validate_default=True, allow_inf_nan=False
    )


class General(Section):
    synthetic: bool = Field(False, description="Mark every result as coming from made-up data.")
    seed: int = Field(0, ge=0, le=2**31, description="Where all random numbers start.")


def _time_zone(name: str) -> str:
    if name not in available_timezones():
        raise ValueError('give a zone such as "America/New_York"')
    return name


Role = Literal["id", "author", "community", "time", "title", "text", "parent", "thread", "kind"]


class FileRule(Section):
    """What the files that match do not say themselves."""

    match: str = "*"
    columns: dict[Role, str] = {}
    community: str | None = None
    author: str | None = None
    kind: Literal["submission", "comment"] | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    time_zone: Annotated[str, AfterValidator(_time_zone)] | None = None
    skip: bool = False


class Ingest(Section):
    filter: bool = Field(
        False,
        description="For whole-Reddit dumps: keep the support, crisis and topology communities, "
        "and their context.",
    )
    context: bool = Field(
        True,
        description="With the filter, also keep those authors' posts elsewhere, the posts that "
        "they answered and the replies to theirs. The recovery group needs it.",
    )
    look_back_months: int = Field(
        6,
        ge=0,
        le=300,
        description="How far context reaches before an author's first post in those communities, "
        "and between a post and its reply.",
    )
    threads: int | None = Field(
        None,
        ge=1,
        le=64,
        description="Files read at once; each can need 2 GiB. Default: one per core and 4 GiB.",
    )
    without_consent: bool = Field(
        False, description="Admit everyone to a study that has had a consent.txt."
    )
    files: list[FileRule] = Field(
        [],
        description='What files do not say themselves, as in [{ match = "*.csv", community = '
        '"BPD" }]. Further keys: columns, author, kind, date_order, time_zone, skip.',
    )


class Communities(Section):
    support: Names = Field(
        SUPPORT_COMMUNITIES,
        description="Support communities. Names match in any letter case; those in neither list "
        'are "other".',
    )
    crisis: Names = Field(["SuicideWatch"], description="Crisis communities.")


class Encoder(Section):
    model: str = Field(
        "sentence-transformers/all-MiniLM-L6-v2",
        min_length=1,
        description="The trajectories' encoder: a Hugging Face name, or a folder.",
    )
    revision: str | None = Field(
        None, description="A commit or tag of the model. Default: the latest at first use, pinned."
    )
    max_tokens: int = Field(
        1024,
        ge=16,
        le=32_768,
        description="Tokens read from a post, in windows of the model's length.",
    )
    device: str = Field(
        "auto",
        pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$",
        description="auto, cpu, mps, cuda or cuda:N.",
    )
    precision: Literal["auto", "fp32", "fp16", "bf16", "int8"] = Field(
        "auto",
        description="auto is the fastest on this hardware that keeps a model accurate, pinned at "
        "first use. A change encodes every text again.",
    )
    batch_tokens: int | None = Field(
        None, ge=1, description="Tokens in a batch. Default: suited to the device."
    )


class Topology(Section):
    communities: Names = Field([], description="Count only posts in these. Empty: all.")
    kinds: Kinds = Field(["submission", "comment"], description="What counts as a post.")
    min_posts: int = Field(10, ge=5, description="Posts with text that a user needs.")
    min_span_days: float = Field(90, ge=0, description="Days from first to last post they need.")
    withhold_label_text: bool = Field(
        True, description="Remove sentences with an improvement phrase before embedding."
    )
    neighbors: int = Field(15, ge=2, le=200, description="UMAP's n_neighbors.")
    min_dist: float = Field(0.1, ge=0, le=1, description="UMAP's min_dist.")
    seeds: int = Field(5, ge=1, le=50, description="UMAP layouts that features are averaged over.")
    fit_sample: int = Field(
        50_000, ge=300, description="Most texts that UMAP is fitted on. The rest are placed."
    )
    freeze_at_texts: int = Field(
        20_000, ge=0, description="Distinct texts from which the projection is frozen."
    )
    max_points: int = Field(
        500, ge=10, le=2000, description="Posts above which a diagram uses a subsample."
    )


class Validation(Section):
    folds: int = Field(5, ge=2, le=10, description="Stratified folds of users.")
    trees: int = Field(100, ge=1, le=5000, description="Trees in the Random Forest.")
    topics: int = Field(20, ge=2, le=200, description="Topics behind the topic-shift features.")
    other_encoders: list[str] = Field(
        [
            "google-bert/bert-base-uncased",
            "sentence-transformers/all-mpnet-base-v2",
            "mental/mental-bert-base-uncased",
        ],
        description="What the experiment `encoders` tries. One that cannot be had is left out.",
    )
    fine_tune_epochs: int = Field(2, ge=1, le=20, description="For the experiment `fine_tuned`.")
    fine_tune_posts: int = Field(20, ge=1, description="Most posts of a user that it learns from.")


class Behavior(Section):
    year: int | None = Field(
        None,
        ge=2005,
        le=2100,
        description="The period. Default: the latest twelve complete months, moving with the data.",
    )
    start: date | None = Field(None, description="The period's first day, in place of year.")
    end: date | None = Field(None, description="The period's last day, in place of year.")
    kinds: Kinds = Field(["submission", "comment"], description="What counts as a post.")
    min_posts_per_month: float = Field(2, ge=0, description="Average that a user needs.")
    window_days: int = Field(14, ge=1, le=92, description="Length of a window.")
    variables: str | None = Field(
        None,
        description="A CSV file of ready-made variables (columns user, group, window, ...), "
        "used in place of posts.",
    )
    status: str = Field("depression", description="The variable for mental-health status.")
    proactive: list[str] | None = Field(
        None, description="Variables for what a user does. Default: the paper's five."
    )
    reactive: list[str] | None = Field(
        None, description="Variables for what a user receives. Default: the paper's four."
    )
    log_counts: bool = Field(
        True, description="Cluster counts and response times on a logarithmic scale."
    )
    proactive_types: int = Field(5, ge=2, le=20, description="k for proactive types.")
    reactive_types: int = Field(5, ge=2, le=20, description="k for reactive types.")
    segmentation: Literal["descriptive", "paper"] = Field(
        "descriptive", description="How many breaks to make, and on which input."
    )
    windows_per_break: int = Field(5, ge=2, description="Descriptive segmentation's pace.")
    stages: int = Field(6, ge=2, le=20, description="k for stages.")
    merge_types: list[TypeMerge] = Field(
        [], description='Types to treat as one, as in [["p1", "p2"]].'
    )
    merge_stages: list[Annotated[list[int], Field(min_length=2)]] = Field(
        [], description="Stages to treat as one, as in [[2, 3]]."
    )
    min_support: float = Field(
        0.1, ge=0.01, le=1, description="Share of a group that makes a pattern frequent."
    )
    freeze_at_users: int = Field(
        100, ge=0, description="Users from which the types and stages are frozen."
    )

    @model_validator(mode="after")
    def _one_period(self) -> Self:
        if (self.start is None) != (self.end is None):
            raise ValueError("give both start and end, or neither")
        if self.start and self.year:
            raise ValueError("give either year, or start and end")
        if self.start and self.end and self.end <= self.start:
            raise ValueError("end must come after start")
        return self


class Scorer(Section):
    """Hugging Face classifiers, averaged; or a head. With neither, the built-in head."""

    models: list[str] = Field([], description="Hugging Face names, or folders.")
    labels: dict[str, float] = Field({}, description="The value of each label, by its name.")
    max_tokens: int = Field(512, ge=16, le=32_768, description="Tokens that a classifier reads.")
    head: str = Field("", description="A file from `train` or `distill`, in place of models.")
    evaluate_on: str = Field("", description="A CSV file of text and label for the card's metric.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.models and not self.labels:
            raise ValueError('say what each label is worth, as in labels = { "toxic" = 1 }')
        if self.models and self.head:
            raise ValueError("give either models or head")
        return self


class CustomScorer(Scorer):
    reads: Literal["own", "reply", "answered"] = Field(
        "own", description="The user's own posts, replies to them, or the posts that they answered."
    )

    @model_validator(mode="after")
    def _has_a_model(self) -> Self:
        if not self.models and not self.head:
            raise ValueError("give models or head")
        return self


class Scorers(Section):
    depression: Scorer = Field(Scorer(), description="From 1 (none) to 3 (severe).")
    sought_information: Scorer = Field(Scorer(), description="Asks for advice or facts.")
    sought_emotion: Scorer = Field(Scorer(), description="Asks for comfort.")
    received_information: Scorer = Field(Scorer(), description="A reply gives advice.")
    received_emotion: Scorer = Field(Scorer(), description="A reply gives comfort.")
    toxicity: Scorer = Field(Scorer(), description="Hateful or offensive language.")
    custom: dict[Annotated[str, Field(pattern=r"^[a-z]+(_[a-z0-9]+)*$")], CustomScorer] = Field(
        {},
        description='Further variables, as in { anxiety = { head = "anxiety.npz" } }. Name them in '
        "behavior.status, behavior.proactive or behavior.reactive.",
    )

    def by_variable(self) -> dict[str, Scorer]:
        return {name: scorer for name, scorer in self if name != "custom"} | self.custom

    @model_validator(mode="after")
    def _new_names(self) -> Self:
        taken = {*type(self).model_fields, "post_count", "interval_days", "response_count"}
        taken |= {"response_time", "user_id", "window_index", "kind", "post_id", "role", "stage"}
        taken |= {"items", "replies", "score", "value", "variable", "row"}
        if clash := taken.intersection(self.custom):
            raise ValueError(f"the name {clash.pop()} is taken; choose another for custom")
        return self


class Report(Section):
    exact_counts: bool = Field(
        False,
        description="Give exact counts of people and posts. Two such reports are easier to "
        "subtract from each other.",
    )
    unpublished: list[int] = Field(
        [],
        description="Releases, by number, whose report has never left the team. A later report "
        "need not withhold figures because of them.",
    )


class Operations(Section):
    schedule: str = Field(
        "0 3 5 * *",
        description="When the daemon refreshes, as a cron line in UTC. Read when it starts.",
    )
    settle_seconds: int = Field(
        60, ge=0, description="How long raw/ must stay unchanged before the sensor starts a run."
    )
    retries: int = Field(
        3, ge=0, le=10, description="Times that the daemon retries its run after a transient fault."
    )
    retry_seconds: int = Field(60, ge=0, description="The wait before a retry; doubled each time.")
    on_failure: list[str] = Field(
        [],
        description='A program for the daemon to call when a run fails, as in ["./notify.sh"]. It '
        "gets JSON on standard input.",
    )
    fresh_within_days: int | None = Field(
        None, ge=1, description="Warn when the newest post is older than this. Default: never."
    )


class Compute(Section):
    scheduler: str = Field(
        "",
        description="A Dask scheduler, as in tls://host:8786, whose workers encode and run "
        "experiments. They are sent post text. Empty: this machine does all.",
    )
    tls_ca_file: str = Field("", description="For tls://, the certificate authority's PEM file.")
    tls_certificate: str = Field("", description="For tls://, this machine's certificate.")
    tls_key: str = Field("", description="For tls://, that certificate's private key.")


class Ui(Section):
    dagster_port: int = Field(3000, ge=1, le=65_535, description="On 127.0.0.1.")
    mlflow_port: int = Field(5001, ge=1, le=65_535, description="On 127.0.0.1.")


class Settings(Section):
    preset: Literal["default", "paper"] = Field(
        "default", description='"paper" swaps the defaults for the published choices.'
    )
    study: General = General()
    ingest: Ingest = Ingest()
    communities: Communities = Communities()
    encoder: Encoder = Encoder()
    topology: Topology = Topology()
    validation: Validation = Validation()
    behavior: Behavior = Behavior()
    scorers: Scorers = Scorers()
    report: Report = Report()
    operations: Operations = Operations()
    compute: Compute = Compute()
    ui: Ui = Ui()

    def private_files(self) -> list[str]:
        """The files that the settings name and that hold usernames, posts or a key."""
        labelled = (scorer.evaluate_on for scorer in self.scorers.by_variable().values())
        return [name for name in (self.behavior.variables, self.compute.tls_key, *labelled) if name]

    def shareable(self) -> dict[str, Any]:
        """What a release may record: no addresses, commands or names of private files."""
        private = dict.fromkeys(["operations", "compute", "ui"], True)
        return self.model_dump(mode="json", exclude={**private, "ingest": {"files"}})


PRESETS: dict[str, dict[str, dict[str, object]]] = {
    "default": {},
    "paper": {
        "encoder": {"model": "mental/mental-bert-base-uncased", "max_tokens": 512},
        "topology": {
            "communities": ["depression"],
            "kinds": ["submission"],
            "withhold_label_text": False,
            "seeds": 1,
        },
        "behavior": {"kinds": ["submission"], "segmentation": "paper", "log_counts": False},
        "scorers": {
            "depression": {
                "models": [
                    "rafalposwiata/deproberta-large-depression",
                    "rafalposwiata/roberta-large-depression",
                ],
                "labels": {"not depression": 1, "moderate": 2, "severe": 3},
                "max_tokens": 300,
            },
            "toxicity": {"models": ["unitary/toxic-bert"], "labels": {"toxic": 1}},
        },
    },
}
