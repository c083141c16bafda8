"""A first pass over a text file, which finds its size and encoding before anything is kept in memory."""

import gzip
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa

from irt.errors import InputError
from irt.files.header import ROWS_SEARCHED
from irt.files.layout import Layout, Unsettled, codec_name
from irt.files.limits import require_size, require_within

BLOCK = 1 << 22
_ANY_RATIO_UP_TO, _MOST_RATIO = 1_000_000_000, 200
_OTHER_FORMATS = {
    (b"%PDF",): "a PDF document",
    (b"SQLite format",): "a SQLite database, which is read by a query under `sources:`",
    (b"PK\x03\x04",): "a zip archive, or a workbook under another name",
    (b"\xd0\xcf\x11\xe0",): "an Office document, or a workbook under another name",
    (b"X\n\0\0", b"RDX2", b"RDX3"): "an R data file",
    (b"\x1f\x8b",): "compressed, as R's data files are, but is not named `.gz`",
    (b"BZh9", b"\xfd7zXZ", b"7z\xbc\xaf", b"Rar!", b"\x28\xb5\x2f\xfd"): "an archive",
    (b"\x89PNG", b"\xff\xd8\xff"): "a picture",
    (b"<?xml", b"<!DOCTYPE", b"<!doctype", b"<html"): "XML or a web page",
    (b'{"', b'[{"', b"{\n", b"[\n", b"{\r\n", b"[\r\n"): "JSON",
}


def opened(path: Path, mode: str = "rb", **text: Any) -> IO[Any]:
    return (gzip.open if path.suffix.lower() == ".gz" else open)(path, mode, **text)  # type: ignore[return-value]


def find_encoding(path: Path, named: str) -> tuple[str, bytes]:
    """A file is in the `named` encoding unless it is UTF-8. Also returns the lines that show which."""
    sample, named = b"", codec_name(named)
    for number, block in enumerate(_blocks(path)):
        for starts, kind in () if number else _OTHER_FORMATS.items():
            if block.startswith(starts):
                raise InputError(f"{path.name} is {kind}. Save the answers as CSV, Excel or Parquet.")
        if not _plain(block):
            lines = block.splitlines(True)[number > 0 : -1 if len(block) == BLOCK else None]
            sample = b"".join(islice((line for line in lines if not _plain(line)), 200))
        if sample or named == "utf-8":
            break
    is_utf8 = not sample or named == "utf-8" or (not sample.isascii() and _fitting(sample, "utf_8"))
    return "utf-8" if is_utf8 else named, sample


def require_few_lines(path: Path, titles: Sequence[str], layout: Layout) -> None:
    """Counts the lines, which costs no memory, before any of them is parsed."""
    lines = -ROWS_SEARCHED
    for block in _blocks(path) if path.suffix.lower() == ".gz" or path.stat().st_size > BLOCK else ():
        ends = block.count(b"\n") or block.count(b"\r")
        if not ends and len(block) == BLOCK:
            raise InputError(f"{path.name} has a line of more than 4 MB, so it is not a table.")
        lines += ends
        require_size(path.name, lines, titles, layout)


def _blocks(path: Path) -> Iterator[bytes]:
    packed, on_disk, size = path.suffix.lower() == ".gz", path.stat().st_size, 0
    with pa.input_stream(path, compression="gzip" if packed else None) as file:
        while block := file.read(BLOCK if packed else min(BLOCK, on_disk + 1)):
            size += len(block)
            require_within(path.name, size, "bytes")
            if size > max(_ANY_RATIO_UP_TO, _MOST_RATIO * on_disk):
                raise InputError(
                    f"{path.name} unpacks to more than 1 GB and {_MOST_RATIO} times its size, which no table "
                    "of answers does. Look for rows or padding that were repeated by mistake."
                )
            yield block


def _plain(text: bytes) -> bool:
    """UTF-16 and ISO-2022 can keep to the bytes of ASCII, but use its control characters."""
    return text.isascii() and b"\0" not in text and b"\x1b" not in text


def _fitting(sample: bytes, *encodings: str) -> list[str]:
    """Those of `encodings` in which the sample can be read, the likeliest first."""
    from charset_normalizer import from_bytes

    return [match.encoding for match in from_bytes(sample, cp_isolation=list(encodings), threshold=math.inf)]


def undecodable(path: Path, codec: str, sample: bytes, settable: bool) -> InputError:
    finding = f"{path.name} is not text in the encoding {codec}."
    if not settable:
        return InputError(f"{finding} Save it as CSV UTF-8.")
    wide = sample.startswith((b"\xff\xfe", b"\xfe\xff"))
    # Where the first lines were plain ASCII, there is nothing to guess from.
    for guess in (
        ["utf-16"] if wide else [] if not sample else _fitting(sample, "cp932", "euc_jp", "cp1252")[:1]
    ):
        if guess != codec and (wide or b"\0" not in sample):
            return Unsettled(f"{finding} It looks like {guess}.", encoding=guess)
    return InputError(f"{finding} Name its encoding with `encoding:` or --encoding, or save it as CSV UTF-8.")
