"""The DuckDB store. All SQL is in this package, and `schema.sql` describes every table."""

from functools import lru_cache
from pathlib import Path

from programme.store.blocks import Blocks
from programme.store.database import Database
from programme.store.deliveries import Deliveries
from programme.store.releases import Releases


class Store:
    def __init__(self, path: Path) -> None:
        self.database = Database(path)
        self.deliveries = Deliveries(self.database)
        self.releases = Releases(self.database)
        self.blocks = Blocks(self.database)


@lru_cache(maxsize=2)
def store_at(path: Path) -> Store:
    """A run opens its programme many times, and need not read the same calibrations again each time."""
    return Store(path)
