"""The Dagster code location. The CLI and the UI both run these assets."""

import dagster as dg

from topology_recovery.assets import automation
from topology_recovery.assets.automation import REFRESH
from topology_recovery.assets.experiments import EXPERIMENT_TAG
from topology_recovery.assets.graph import EXPERIMENTS, NODES
from topology_recovery.assets.materialize import as_dagster_asset
from topology_recovery.resources.dagster_resources import RESOURCES

defs = dg.Definitions(
    assets=[as_dagster_asset(node) for node in NODES.values()],
    jobs=[
        dg.define_asset_job(REFRESH, description="Bring every table and the release up to date."),
        *(
            dg.define_asset_job(
                f"experiment_{name}",
                dg.AssetSelection.assets(node.name).downstream(),
                description=f"{node.experiments[name]} The asset {node.name} has an estimate for "
                "this study in its metadata.",
                run_tags={EXPERIMENT_TAG: name},
            )
            for name, node in EXPERIMENTS.items()
        ),
    ],
    asset_checks=[automation.recent_posts],
    schedules=[automation.monthly_refresh],
    sensors=[automation.new_files, automation.retry_passing_faults, automation.failure_notice],
    resources=RESOURCES,
    # A process per asset would cost seconds each, and a study has one writer anyway.
    executor=dg.in_process_executor,
)
