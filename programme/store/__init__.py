"""The DuckDB store. All SQL is in this package, and `schema.sql` describes every table."""

from pathlib import Path

from programme.store.blocks import Blocks
from programme.store.database import Database
from programme.store.deliveries import Deliveries
from programme.store.releases import Releases
from programme.store.students import Students


class Store:
    def __init__(self, path: Path) -> None:
        self.database = Database(path)
        self.deliveries = Deliveries(self.database)
        self.releases = Releases(self.database)
        self.students = Students(self.database)
        self.blocks = Blocks(self.database)
