"""Reads the result of a SQL query, through SQLAlchemy."""

import os
from pathlib import Path
from urllib.parse import quote

import pandas as pd
import sqlalchemy as sa

from irt.errors import InputError, Unavailable
from irt.files.layout import Layout
from irt.files.limits import require_size

_ROWS_AT_ONCE = 20_000
_SECONDS_TO_CONNECT = 20


def read_query(name: str, layout: Layout, file: Path | None = None) -> pd.DataFrame:
    """Runs the layout's `query` read-only, on its `database` or else on the SQLite `file`."""
    url = _url(name, layout, file)
    connected = False
    try:
        with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
            connected = True
            options = {"postgresql_readonly": True, "no_parameters": True}
            result = connection.execution_options(**options).exec_driver_sql(layout.query or "")
            titles, parts = list(result.keys()), []
            for rows in result.partitions(_ROWS_AT_ONCE):
                # Without `object`, a column of whole numbers with a NULL would turn long ids into floats.
                parts.append(pd.DataFrame(rows, columns=titles, dtype=object))
                require_size(name, sum(map(len, parts)), titles, layout)
    except (ImportError, sa.exc.NoSuchModuleError) as error:
        raise InputError(
            f"{name}: no driver for {url.drivername} is installed ({error}). For PostgreSQL, install "
            "Vertiscale with its extra `postgres`."
        ) from None
    except sa.exc.SQLAlchemyError as error:
        # A database's message can quote a student's row, so it is marked as private.
        cause = " ".join(str(getattr(error, "orig", error)).split())
        cause = cause.replace(url.password, "***") if url.password else cause
        if connected or url.get_backend_name() == "sqlite":
            raise InputError(f"{name}: the query failed: {cause!r}.") from None
        raise Unavailable(f"{name}: the database refused or did not answer: {cause!r}.") from None
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=titles)


def _url(name: str, layout: Layout, file: Path | None) -> sa.URL:
    try:
        url = sa.make_url(layout.database or "sqlite://")
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"{name}: `database` must be a URL such as `postgresql://user@host/name`.") from None
    if url.get_backend_name() == "sqlite":
        path = Path(url.database or "") if layout.database or file is None else file.absolute()
        if not (path.is_absolute() and path.is_file()):
            raise InputError(f"{name}: there is no SQLite file {path}. A `database` needs its whole path.")
        return url.set(database=f"file:{quote(str(path))}", query={"mode": "ro", "uri": "true"})
    if url.drivername in ("postgresql", "postgres"):
        waiting = {"connect_timeout": str(_SECONDS_TO_CONNECT), **url.query}
        url = url.set(drivername="postgresql+psycopg", query=waiting)
    if not (variable := layout.password_env):
        return url
    if variable not in os.environ:
        raise InputError(f"{name}: the environment variable that `password_env` names is not set.")
    return url.set(password=os.environ[variable])
