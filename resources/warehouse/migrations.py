"""Bringing a warehouse of an earlier format up to date. Each step is one transaction."""

import duckdb

from topology_recovery.resources.warehouse.database import stored_format
from topology_recovery.study import FORMAT_VERSION

# By the version that they lead to. A new warehouse starts at 1 and takes them all.
STEPS = {
    2: """
    ALTER TABLE cache.file_posts ADD COLUMN time_rank TINYINT DEFAULT 0;
    ALTER TABLE cache.file_posts ADD COLUMN is_context BOOLEAN DEFAULT false;
    ALTER TABLE IF EXISTS raw_posts ADD COLUMN is_context BOOLEAN DEFAULT false;
    -- Whose texts have been embedded, in any wording, so that `forget` finds them all.
    CREATE TABLE cache.text_owners (user_id VARCHAR, text_hash UBIGINT);
    """,
    3: """
    CREATE TABLE meta.forgotten (kind VARCHAR, hash UBIGINT);
    -- A fit is kept for each basis. The default period is no longer one.
    ALTER TABLE meta.fits ADD COLUMN inputs VARCHAR;
    ALTER TABLE meta.fits ADD COLUMN size BIGINT;
    ALTER TABLE meta.fits ADD COLUMN in_use BOOLEAN DEFAULT true;
    DELETE FROM meta.fits WHERE asset = 'behavior_period' OR basis = 'refit';
    -- Methods have numbered versions. Experiments' results stay under the digest that they had.
    INSERT INTO meta.pins SELECT 'code of ' || asset || ' 1', record->>'$.lineage.code'
    FROM meta.assets WHERE asset IN ('robustness', 'fine_tuned_predictions');
    """,
}


def migrate(connection: duckdb.DuckDBPyConnection) -> None:
    for version in range(stored_format(connection) + 1, FORMAT_VERSION + 1):
        connection.execute(
            f"""BEGIN; {STEPS[version]}
                UPDATE meta.pins SET value = '{version}' WHERE name = 'format_version'; COMMIT"""
        )
