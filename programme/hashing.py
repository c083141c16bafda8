"""Hashes of files and of values."""

import hashlib
import json
from dataclasses import fields, is_dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_hashes(folder: Path) -> dict[str, str]:
    return {path.name: file_hash(path) for path in sorted(folder.iterdir()) if path.is_file()}


def digest(*values: object) -> str:
    """Hashes anything that JSON can hold, and also frames, arrays and dataclasses."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=_plain).encode()).hexdigest()[:32]


class _HashingStream:
    """Hashes what is written to it, and keeps none of it."""

    closed = False

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.write = self.hash.update


def _plain(value: object) -> object:
    if is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in fields(value)}
    if isinstance(value, pd.DataFrame):
        table, stream = pa.Table.from_pandas(value, preserve_index=False), _HashingStream()
        with pa.ipc.new_stream(stream, table.schema.remove_metadata()) as writer:
            writer.write(table)
        return stream.hash.hexdigest()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    raise TypeError(f"{type(value).__name__} cannot be hashed.")
