"""`vertiscale sql`: a query on views of the answers, the scores and the bank.

The views that a query names are loaded into a database in memory. So the store is open only for moments,
holds nothing for their sake, and cannot be changed.
"""

from collections.abc import Iterator

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa

from irt.errors import InputError
from irt.marking.group import LEFT_BLANK, NOT_PRESENTED, NOT_REACHED, OMITTED, Group
from irt.results.tables import TABLES
from programme.programme import Programme
from programme.waves import remark

_PUBLISHED = {"bank": TABLES["items"]} | {name: table for name, table in TABLES.items() if table.of_release}
_OUTCOMES = {OMITTED: "omitted", LEFT_BLANK: "omitted", NOT_REACHED: "not reached", NOT_PRESENTED: ""}
_LABELS = ("subject", "wave", "grade", "student_id", "form", "file")
_ANSWERS = pa.schema(
    [
        *((name, pa.large_string()) for name in _LABELS),
        ("row", pa.int64()),
        ("item_id", pa.dictionary(pa.int8(), pa.string())),
        ("answer", pa.dictionary(pa.uint16(), pa.string())),
        ("outcome", pa.dictionary(pa.int8(), pa.string())),
        ("score", pa.float32()),
    ]
)


def run_query(programme: Programme, query: str) -> Iterator[pd.DataFrame]:
    """Yields the result in parts, of which there is at least one."""
    with duckdb.connect(
        config={"enable_external_access": False, "autoload_known_extensions": False}
    ) as memory:
        try:
            if [statement.type for statement in memory.extract_statements(query)] != [
                duckdb.StatementType.SELECT
            ]:
                raise InputError("Give one SELECT statement. The views can only be read.")
            words = {name.casefold() for name in _tables_in(memory, query)}
            for name in words & _PUBLISHED.keys():
                memory.register(name, _published(programme, name))
            if "answers" in words:
                memory.register("cells", pa.Table.from_batches(_cells(programme), _ANSWERS))
                memory.execute("CREATE VIEW answers AS FROM cells WHERE outcome <> ''")
            memory.execute("SET enable_progress_bar = false")
            parts: pa.RecordBatchReader = memory.sql(query).to_arrow_reader(100_000)
            yield parts.schema.empty_table().to_pandas()
            for part in parts:
                yield part.to_pandas(types_mapper=pd.ArrowDtype)
        except duckdb.Error as error:
            views = ", ".join(["answers", *_PUBLISHED])
            raise InputError(f"{error}\nThe views are {views}.") from None


def _tables_in(memory: duckdb.DuckDBPyConnection, query: str) -> list[str]:
    """Reads them off the parsed query, since DuckDB's `get_table_names` fails on a join with USING."""
    found = "SELECT value ->> '$' FROM json_tree(json_serialize_sql($1::VARCHAR)) WHERE key = 'table_name'"
    return [name for (name,) in memory.execute(found, [query]).fetchall()]


def _published(programme: Programme, name: str) -> pd.DataFrame:
    table, frames = _PUBLISHED[name], []
    for subject in programme.subjects():
        if live := programme.store.releases.standing(subject).live:
            edition = programme.store.releases.edition(subject, live.number)
            frames.append(table.of(programme.as_of(live).summary(edition, live.step.parent)))
            frames[-1].insert(0, "subject", subject)
    if not frames:
        raise InputError(f"Nothing is published yet, so there is no view {name}.")
    return pd.concat(frames, ignore_index=True)


def _cells(programme: Programme) -> Iterator[pa.RecordBatch]:
    for subject in programme.subjects():
        live = programme.store.releases.live_edition(subject)
        for wave in programme.receipts(subject):
            deliveries, published = programme.deliveries(subject, wave), live.waves.get(wave)
            marked = remark(subject, wave, deliveries, programme.rules, programme.catalogue, published)
            for group in marked.groups.values():
                yield from _cells_of(group)


def _cells_of(group: Group) -> Iterator[pa.RecordBatch]:
    """Yields a batch for each item. They share the students' columns, so a cell takes only a few bytes."""
    students = group.students.assign(subject=group.subject, wave=group.wave, grade=group.grade)
    shared = pa.Table.from_pandas(students, pa.schema(list(_ANSWERS)[: len(_LABELS) + 1])).combine_chunks()
    same, vocabulary = np.zeros(len(group), np.int8), pa.array(group.vocabulary, pa.string())
    for column, item in enumerate(group.items):
        outcomes, kinds = group.outcomes[:, column], range(NOT_REACHED, item.categories)
        scores = np.array(
            [np.nan if kind == NOT_REACHED else item.scores[max(kind, 0)] for kind in kinds], "f4"
        )
        own = [
            pa.DictionaryArray.from_arrays(same, [item.item_id]),
            pa.DictionaryArray.from_arrays(group.given[:, column].astype(np.uint16), vocabulary),
            pa.DictionaryArray.from_arrays(
                outcomes - NOT_REACHED, [_OUTCOMES.get(k, "answered") for k in kinds]
            ),
            pa.array(scores[outcomes - NOT_REACHED], from_pandas=True),
        ]
        yield pa.record_batch([*(labels.chunk(0) for labels in shared.columns), *own], schema=_ANSWERS)
