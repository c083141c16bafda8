"""One file's raw answers, kept apart from keys so that a corrected key needs no new delivery."""

import hashlib
import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from irt.files.table import joined_text, located
from irt.files.text import canonical, fold, spelling

LABELS = ("student_id", "subject", "wave", "grade", "form", "attempt")
_CODE = np.dtype("<u2")
_FEW_CELLS = 50_000


@dataclass(frozen=True, eq=False)
class Answers:
    source: str
    sittings: pd.DataFrame
    """A row for each sitting: its LABELS, its first `row` in the file, and how many `rows` it has."""
    attributes: pd.DataFrame
    columns: tuple[str, ...]
    """The names of the answers' columns in the file. Which item each holds is decided in marking."""
    vocabulary: tuple[str, ...]
    """Every different answer in the file, starting with the empty text."""
    codes: np.ndarray
    """uint16[sitting, column], into `vocabulary`."""
    long: bool = False
    sheets: tuple[str, ...] = ()
    """The sheets that were read, if there are several. `row` then counts on from sheet to sheet."""
    exact: bool = True
    """False if it was stored before answers were compared by `spelling`. It then keeps the marks it had."""
    notes: tuple[str, ...] = ()
    """What the file holds that was left out."""
    cell_rows: np.ndarray | None = field(default=None, repr=False)
    """A long file's row for each code, or 0. It only sharpens messages, so it is not stored."""

    def __len__(self) -> int:
        return len(self.sittings)

    @property
    def rows_by_wave(self) -> dict[tuple[str, str], int]:
        """How many of the file's rows belong to each subject and wave that it holds, in sorted order."""
        columns = {name: pa.array(self.sittings[name].array) for name in ("subject", "wave", "rows")}
        sums = pa.table(columns).group_by(["subject", "wave"], use_threads=False).aggregate([("rows", "sum")])
        return dict(sorted(((own["subject"], own["wave"]), own["rows_sum"]) for own in sums.to_pylist()))

    def without(self, columns: Collection[str]) -> Self:
        kept = [place for place, name in enumerate(self.columns) if name not in columns]
        cell_rows = None if self.cell_rows is None else self.cell_rows[:, kept]
        names = tuple(self.columns[place] for place in kept)
        return replace(self, columns=names, codes=self.codes[:, kept], cell_rows=cell_rows)

    def where(self, sitting: int, column: int | None = None) -> str:
        row = 0 if self.cell_rows is None or column is None else self.cell_rows[sitting, column]
        file, number = located(self.source, self.sheets, row or self.sittings["row"].iloc[sitting])
        return (
            f"{file}, the student who starts in row {number}"
            if self.long and not row
            else f"{file}, row {number}"
        )

    def fingerprints(self, sittings: np.ndarray | slice = slice(None)) -> np.ndarray:
        """A hash of each sitting's answers that ignores spelling and column order; 0 for a blank sheet."""
        spellings = list(map(spelling if self.exact else canonical, self.vocabulary))
        values, filled = _hashes(spellings), np.array(spellings, object) != ""
        codes = self.codes[sittings]
        columns = _hashes(map(fold, self.columns))
        if len(codes) * len(columns) < _FEW_CELLS:
            return (_mixed(values[codes] ^ columns) * filled[codes]).sum(axis=1, dtype=np.uint64)
        total = np.zeros(len(codes), np.uint64)
        for place, column in enumerate(columns):
            total += (_mixed(values ^ column) * filled).take(codes[:, place])
        return total

    def digest(self) -> str:
        """The hash is equal for the same content under any file name, in any order of rows and columns."""
        columns = [*(self.sittings[name].array for name in LABELS), self.fingerprints()]
        lines = pc.binary_join_element_wise(*(pa.array(own).cast(pa.string()) for own in columns), "\x1f")
        texts = pa.chunked_array([sorted(map(fold, self.columns)), lines.sort()], pa.string())
        return hashlib.sha256(joined_text(texts, "\x1e")).hexdigest()

    def header(self) -> str:
        """The store keeps this text beside the rows of `to_arrow`."""
        names = {"columns": self.columns, "vocabulary": self.vocabulary, "attributes": list(self.attributes)}
        about = {"long": self.long, "sheets": self.sheets, "exact": self.exact, "notes": self.notes}
        return json.dumps(names | about, ensure_ascii=False)

    def to_arrow(self) -> pa.Table:
        """One row a sitting, in a schema that does not depend on the file."""
        columns = {name: pa.array(self.sittings[name].array, pa.int64()) for name in ("row", "rows")}
        columns |= {name: pa.array(self.sittings[name].array).cast(pa.string()) for name in LABELS}
        steps = np.arange(len(self) + 1)
        attributes = pa.array(self.attributes.to_numpy(object).ravel(), pa.string())
        columns["attributes"] = pa.LargeListArray.from_arrays(steps * self.attributes.shape[1], attributes)
        buffers = [
            steps * len(self.columns) * _CODE.itemsize,
            np.ascontiguousarray(self.codes, _CODE).ravel(),
        ]
        columns["codes"] = pa.Array.from_buffers(
            pa.large_binary(), len(self), [None, *map(pa.py_buffer, buffers)]
        )
        return pa.table(columns)

    @classmethod
    def restore(cls, source: str, header: str, rows: pa.Table) -> Self:
        """Rebuilds the answers from their `header` and any of the rows of `to_arrow`."""
        names = json.loads(header)
        width = len(names["columns"])
        packed = (
            rows["codes"].cast(pa.large_binary()).cast(pa.binary(width * _CODE.itemsize)).combine_chunks()
        )
        codes = np.frombuffer(packed.buffers()[1] or b"", _CODE)[packed.offset * width :][: len(rows) * width]
        attributes = {
            name: pc.list_element(rows["attributes"], place).to_pandas()
            for place, name in enumerate(names["attributes"])
        }
        return cls(
            source,
            rows.select(["row", "rows", *LABELS]).to_pandas(),
            pd.DataFrame(attributes, index=pd.RangeIndex(len(rows))),
            tuple(names["columns"]),
            tuple(names["vocabulary"]),
            codes.reshape(len(rows), width),
            names["long"],
            tuple(names.get("sheets", ())),
            names.get("exact", False),
            tuple(names.get("notes", ())),
        )


def _hashes(texts: Iterable[str]) -> np.ndarray:
    digests = b"".join(hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(digests, "<u8")


def _mixed(bits: np.ndarray) -> np.ndarray:
    """SplitMix64's finaliser, so that a sum of hashes depends on which answer is in which column."""
    bits = (bits ^ (bits >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> 27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> 31)
