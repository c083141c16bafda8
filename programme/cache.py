"""The descriptions of earlier waves' students, kept so that a run need not mark those waves again.

A file's name is a hash of all that it follows from, and its content has a checksum. A file that is missing
or damaged only costs time.
"""

import json
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pyarrow as pa

from irt.files.paths import safe_name
from irt.inference.result import Population
from irt.results.edition import Edition
from irt.results.students import DescribedGroup
from programme.hashing import digest
from programme.programme import Programme
from programme.provenance import software

_FRAMES = ("attributes", "figures", "points", "item_statistics")
_OF_GROUPS = "groups.json"


def _folder(programme: Programme, subject: str) -> Path:
    return programme.folder / ".cache" / safe_name(subject)


def _path(programme: Programme, edition: Edition, wave: str) -> Path:
    scored = edition.waves[wave]
    files = [own.sha256 for own in programme.store.deliveries.receipts() if own.id in scored.delivery_ids]
    calibrations = [own.id for own in edition.calibrations if own.wave == wave]
    name = digest(scored.id, calibrations, files, programme.document_hashes, software())
    return _folder(programme, edition.subject) / f"{name}.zip"


def cached(programme: Programme, edition: Edition, wave: str) -> dict[str, DescribedGroup] | None:
    path = _path(programme, edition, wave)
    try:
        with zipfile.ZipFile(path) as archive:
            return {
                grade: DescribedGroup(
                    population=population and Population(*population),
                    not_reached=not_reached,
                    **{name: _frame(archive.read(f"{place}.{name}")) for name in _FRAMES},
                )
                for place, (grade, population, not_reached) in enumerate(json.loads(archive.read(_OF_GROUPS)))
            }
    except Exception:  # Damage shows as any of several errors, and the remedy is the same.
        with suppress(OSError):
            path.unlink()
        return None


def renew(programme: Programme, edition: Edition, waves: Mapping[str, Mapping[str, DescribedGroup]]) -> None:
    """Leaves the subject's cache with these waves and no others."""
    wanted = {_path(programme, edition, wave): groups for wave, groups in waves.items()}
    present = set(_folder(programme, edition.subject).glob("*.zip"))
    with suppress(OSError):
        for path in present - wanted.keys():
            path.unlink()
        for path in wanted.keys() - present:
            _write(path, wanted[path])


def _write(path: Path, groups: Mapping[str, DescribedGroup]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(path, "w") as archive:
        for place, group in enumerate(groups.values()):
            for name in _FRAMES:
                archive.writestr(f"{place}.{name}", _bytes(getattr(group, name)))
        # This comes last, so that a file which was cut short lacks it.
        figures = [(grade, group.population, group.not_reached) for grade, group in groups.items()]
        archive.writestr(_OF_GROUPS, json.dumps(figures))


def _bytes(frame: pd.DataFrame) -> bytes:
    table, stream = pa.Table.from_pandas(frame, preserve_index=True), pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, table.schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
        writer.write(table)
    return stream.getvalue().to_pybytes()


def _frame(content: bytes) -> pd.DataFrame:
    return pa.ipc.open_stream(content).read_all().to_pandas(use_threads=False)
