"""Labels as names of files and folders."""

import hashlib
import re
import unicodedata

_RESERVED = re.compile(r"(?i)(con|prn|aux|nul|(com|lpt)[0-9])(\..*)?")
_LONGEST = 48  # Four bytes a character still fit a file name.


def safe_name(label: str) -> str:
    """One path component for `label`. Only labels that differ just in case can share one on some disks.

    A plain label is its own name. Any other gets its readable part and, after a `~`, a hash of the whole.
    """
    plain = re.fullmatch(r"\w([\w .-]*\w)?", label) and unicodedata.is_normalized("NFKC", label)
    if plain and len(label) <= _LONGEST and not _RESERVED.fullmatch(label):
        return label
    readable = re.sub(r"\W+", "_", label)[:_LONGEST]
    return f"{readable or '_'}~{hashlib.sha256(label.encode(errors='surrogatepass')).hexdigest()[:12]}"
