"""How each feature goes with the label."""

from topology_recovery.assets.framework.node import Result, table_asset
from topology_recovery.assets.framework.step import Step
from topology_recovery.assets.topology.features import topological_features
from topology_recovery.assets.validation.users import USER_PARENTS, read_users
from topology_recovery.resources.warehouse.tables import Table

ESTIMATE_LAYOUT = """\
    estimate  DOUBLE  Its value; null where it is undefined
    low       DOUBLE  Lower end of the 95% interval
    high      DOUBLE  Upper end
    p_value   DOUBLE  Two-sided
    """
FEATURE_STATISTICS = Table(
    "feature_statistics",
    "a statistic of one feature against the label",
    """
    feature    VARCHAR  A column of topological_features
    subgroup   VARCHAR  `all` or `stable_sentiment`
    adjusted   BOOLEAN  Whether for post count and span
    statistic  VARCHAR  A group's mean or SD, `cohens_d`, `correlation`, `top_quartile_odds_ratio`
    users      INTEGER  Users behind it
    """
    + ESTIMATE_LAYOUT,
    public=True,
)


@table_asset(FEATURE_STATISTICS, group="validation", parents=[topological_features, *USER_PARENTS])
def feature_statistics(step: Step) -> Result:
    """Sections 4.1 and 4.2 of the paper, as published and adjusted for post count and span."""
    from topology_recovery.validation.associations import feature_statistics

    users, features = read_users(step, "Validation"), step.read(topological_features)
    return Result({FEATURE_STATISTICS: feature_statistics(users, features)})
