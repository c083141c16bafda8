"""A folder of results, which replace earlier results of the same kind and nothing else."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from irt.errors import InputError


class Results(NamedTuple):
    marker: str
    """A file that only results of this kind have. A programme, for one, has an items.csv of its own."""
    files: tuple[str, ...]
    listed: tuple[str, ...] = ()
    """Files that an analyst might save there too. They count as results only if the marker names them."""

    def require_free(self, folder: Path, *inputs: Path | None) -> None:
        if any(path.exists() and not path.is_dir() for path in (folder, *folder.parents)):
            raise InputError(f"{folder} is a file, or lies under one. The results need a folder.")
        present = [name for name in (*self.files, *self.listed) if (folder / name).exists()]
        if (folder / self.marker).exists():
            read = {path.resolve() for path in inputs if path}
            summary = (folder / self.marker).read_bytes()
            foreign = [name for name in self.listed if name.encode() not in summary]
            present = [name for name in present if name in foreign or (folder / name).resolve() in read]
        if present:
            raise InputError(
                f"The results would replace {', '.join(present)} in {folder}. Choose another folder."
            )

    @contextmanager
    def writing(self, folder: Path, summary: str) -> Iterator[None]:
        """Writes `summary` to the marker. Tables of an earlier run are never left beside this one's."""
        self.require_free(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for name in (*self.files, *self.listed):
                (folder / name).unlink(missing_ok=True)
            (folder / self.marker).write_text(summary + "\n", encoding="utf-8")
            yield
        except OSError as error:
            raise InputError(f"{error.filename or folder} cannot be written: {error.strerror}.") from None
