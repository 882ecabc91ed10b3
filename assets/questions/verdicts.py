"""The verdict on the paper's question, and the effects behind it."""

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.questions.habits import posting_habits
from topology_recovery.assets.topology.features import topological_features
from topology_recovery.assets.validation.users import USER_PARENTS
from topology_recovery.resources.warehouse.tables import Table

_QUESTION = "question  VARCHAR  `improvement`, or `improvement_reversed` for its reverse in time"
_SIZES = """\
    users     INTEGER  Users compared
    cases     INTEGER  Those of them who have the outcome"""
_EFFECT = """\
    measure   VARCHAR  A column of topological_features
    estimate  DOUBLE   Cases less others, in SD of its normal score among people who are alike
    low       DOUBLE   Lower end of the 95% interval
    high      DOUBLE   Upper end"""
VERDICTS = Table(
    "verdicts",
    "a question",
    f"""
    {_QUESTION}
    verdict            VARCHAR  `adds signal`, `no evidence` or `too few users to tell`
    p_value            DOUBLE   Of LP, FI and SRV together; null with under ten users in a group
    detectable_effect  DOUBLE   The least, in SD, that is found four times in five; null if none is
    {_SIZES}
    reversed           VARCHAR  If improvement adds signal, its reverse: `same`, `weaker`, `unclear`
    """,
    public=True,
)
EFFECTS = Table(
    "effects",
    "a question and a measure",
    f"""
    {_QUESTION}
    {_EFFECT}
    users     INTEGER  Users who have the measure
    p_value   DOUBLE   Two-sided, for this measure alone
    q_value   DOUBLE   By Benjamini-Hochberg; for LP, FI and SRV, at least the verdict's p_value
    """,
    public=True,
)
COMMUNITY_EFFECTS = Table(
    "community_effects",
    "a question, a community and a measure; the effect is null with under ten users in a group",
    f"""
    {_QUESTION}
    community  VARCHAR  The users' main_community; null for all the others
    {_SIZES}
    {_EFFECT}
    """,
    public=True,
)


@table_asset(
    VERDICTS,
    EFFECTS,
    COMMUNITY_EFFECTS,
    group="questions",
    parents=[topological_features, posting_habits, *USER_PARENTS],
)
def verdicts(step: Step) -> Result:
    """A residual test, adjusted for activity, sentiment, main community and kind of post."""
    from topology_recovery.questions.improvement import TABLES_READ, improvement_tables, join_people

    tables = improvement_tables(join_people(*(step.query(f"FROM {name}") for name in TABLES_READ)))
    return Result(
        {table: tables[table.name] for table in step.node.tables if len(tables[table.name])},
        facts={"verdict": tables["verdicts"]["verdict"][0]},
    )
