"""Takes the result of a source's SQL query as one delivery for each wave, like the files of the inbox."""

import hashlib
from collections.abc import Collection

import numpy as np
import pandas as pd

from irt.files.text import keyword, label
from irt.files.typed import cell_text
from programme.inbox import Incoming
from programme.rules import Rules


def queried(
    name: str, rules: Rules, wave: str | None, ready: Collection[str] | None = None
) -> list[Incoming]:
    """Returns each wave's rows, or only those of the `ready` waves.

    A table usually holds every year, and a new year's rows must not deliver the published ones again.
    """
    from irt.files.database import read_query

    layout = rules.for_file(name)
    frame, wave = read_query(name, layout), wave or layout.labels.get("wave")
    heading = keyword(layout.columns.get("wave", "wave"))
    column = next((own for own in frame if keyword(own) == heading), None)
    labels = frame[column].map(cell_text).map(label).replace(layout.aliases) if column else label(wave or "")
    parts = []
    for own, rows in frame.groupby(np.broadcast_to(labels, len(frame)), sort=True):
        # Rows without a wave are always read, so that they are refused and not left out.
        if ready is None or not own or own in ready:
            rows = rows.dropna(axis=1, how="all")
            parts.append(Incoming(rows, f"{own}/{name}".lstrip("/"), wave or own or None, _sha256(rows)))
    return parts


def _sha256(rows: pd.DataFrame) -> str:
    """A query may return the same rows in any order."""
    hashes = np.sort(pd.util.hash_pandas_object(rows.astype("str"), index=False).to_numpy())
    return hashlib.sha256("\n".join(rows.columns).encode() + hashes.tobytes()).hexdigest()
