"""Running a query on a table in SQLite, DuckDB and a PostgreSQL server of the tests' own."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
from psycopg import sql


def postgres_programs() -> Path | None:
    found = [*map(Path, filter(None, [shutil.which("pg_ctl")])), *Path("/usr/lib/postgresql").glob("*/bin/pg_ctl")]
    return found[0].parent if found else None


@contextmanager
def postgres_server():
    """A connection to a new server, which listens on a socket in a temporary folder alone."""
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [postgres_programs() / program, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, capture_output=True, user=user, cwd=folder)

        run("initdb", "--no-sync", "-U", "tests", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8")
        run("pg_ctl", "-l", f"{folder}/log", "-o", f"-k {folder} -c listen_addresses='' -c jit=off", "-w", "start")
        try:
            with psycopg.connect(host=folder, user="tests", dbname="postgres", autocommit=True) as connection:
                yield connection
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


def _frame(cursor) -> pd.DataFrame:
    return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


def in_sqlite(query: str, frame: pd.DataFrame, table: str) -> pd.DataFrame:
    with closing(sqlite3.connect(":memory:")) as connection:
        frame.to_sql(table, connection, index=False)
        return _frame(connection.execute(query))


def in_duckdb(query: str, frame: pd.DataFrame, table: str) -> pd.DataFrame:
    with duckdb.connect() as connection:
        connection.register(table, frame)
        return _frame(connection.execute(query))


def in_postgres(connection, query: str, frame: pd.DataFrame, table: str) -> pd.DataFrame:
    kinds = {"f": "double precision", "i": "bigint", "b": "boolean", "M": "timestamp"}
    columns = [sql.Identifier(name) + sql.SQL(f" {kinds.get(own.dtype.kind, 'text')}") for name, own in frame.items()]
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(sql.SQL("CREATE TABLE {} ({})").format(sql.Identifier(table), sql.SQL(", ").join(columns)))
        with cursor.copy(sql.SQL("COPY {} FROM STDIN").format(sql.Identifier(table))) as copy:
            for row in frame.astype(object).where(frame.notna(), None).itertuples(index=False):
                copy.write_row(row)
        return _frame(cursor.execute(query))
