"""Printing a query's rows."""

import re
import sys
from itertools import chain

import duckdb

from topology_recovery.errors import StudyError
from topology_recovery.files import owner_only
from topology_recovery.resources.warehouse.database import open_read_only, stored_format
from topology_recovery.spreadsheets import write_csv
from topology_recovery.study import Study
from topology_recovery.wording import command

ROWS_ON_A_TERMINAL = 40


def print_query(study: Study, query: str, verbatim: bool) -> None:
    if not study.warehouse.exists():
        raise StudyError(f"The study has no tables yet. Run `{command('run', study.folder)}`.")
    with owner_only(), open_read_only(study.warehouse) as connection:
        stored_format(connection)
        try:
            if not (result := connection.execute(query)) or not result.description:
                raise StudyError("The query is empty.")
            if sys.stdout.isatty():
                _print_table(result)
            else:
                _print_csv(result, verbatim)
        except duckdb.Error as error:
            raise StudyError(str(error)) from None


def _columns(result: duckdb.DuckDBPyConnection) -> list[str]:
    return [column[0] for column in result.description or ()]


def _print_csv(result: duckdb.DuckDBPyConnection, verbatim: bool) -> None:
    batches = iter(lambda: result.fetchmany(10_000), [])
    first = next(batches, [])  # before the header, so that a failing query prints nothing
    rows = chain([_columns(result)], first, chain.from_iterable(batches))
    write_csv(sys.stdout, rows, guard=not verbatim, line_end="\n")


def _print_table(result: duckdb.DuckDBPyConnection) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: object) -> Text:
        # A post must not reach the terminal as markup or as control codes.
        text = f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)
        return Text(re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)[:300])

    rows = result.fetchmany(ROWS_ON_A_TERMINAL + 1)
    more = "First rows only. Pipe the output for all." if len(rows) > ROWS_ON_A_TERMINAL else None
    table = Table(caption=more)
    for column in _columns(result):
        table.add_column(cell(column), overflow="fold")
    for row in rows[:ROWS_ON_A_TERMINAL]:
        table.add_row(*map(cell, row))
    Console().print(table)
