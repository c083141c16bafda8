"""Drafts the `sources:` of programme.yaml from what reading each file proposed."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from irt.errors import InputError
from irt.files.layout import ADDED_UP, matched, merged_settings
from irt.files.usual import name_pattern
from programme.rules import inline, load_rules

Values = dict[str, Any]


def named_labels(path: Path, roles: Collection[str], subjects: Collection[str]) -> dict[str, str]:
    """Returns those of `roles` that the file's name seems to state. A folder named like 2026 is a wave."""
    folder = path.absolute().parent.name
    wave = {"wave": folder} if "wave" in roles and re.fullmatch("(19|20)[0-9]{2}", folder) else {}
    return wave | name_pattern(path.name, roles, subjects)[1]


def shared_settings(files: Mapping[Path, Values]) -> Values:
    """Takes out of `files` what is harmless or true for all of them, and returns it."""
    shared: Values = {}
    for own in files.values():
        lists = {name: own.pop(name) for name in ADDED_UP if name in own and name != "skip_sheets"}
        shared = merged_settings(shared, lists)
    if len(encodings := {own["encoding"] for own in files.values() if "encoding" in own}) == 1:
        shared["encoding"] = encodings.pop()
    columns = [{*own.get("columns", {}).items()} for own in files.values()]
    common = set.intersection(*columns) if columns else set()
    for own in files.values():
        pairs = own.pop("columns", {}).items()
        shared = merged_settings(shared, {"columns": dict(pair for pair in pairs if pair in common)})
        if rest := dict(pair for pair in pairs if pair not in common):
            own["columns"] = rest
        if "encoding" in shared:
            own.pop("encoding", None)
    return shared


def draft_sources(files: Mapping[Path, Values], taken: Collection[str]) -> dict[str, Values]:
    """Gives files of one kind a pattern, where it fits no file of another kind and is not yet `taken`."""
    sources: dict[str, Values] = {}
    kinds = {
        path: {name: own[name] for name in own.keys() - {*ADDED_UP, "labels"}} for path, own in files.items()
    }
    fits: dict[str, bool] = {}
    for path, own in files.items():
        settings = {name: value for name, value in own.items() if name != "labels"}
        labels = own.get("labels", {})
        pattern, found = name_pattern(path.name, labels, [labels.get("subject", "\0")])
        if "wave" in labels.keys() - found.keys():
            sources[f"{labels['wave']}/*"] = {"labels": {"wave": labels["wave"]}}
        if pattern not in fits:
            alike = (
                kinds[other] == kinds[path] for other in files if matched(pattern, other.name) is not None
            )
            fits[pattern] = pattern not in taken and all(alike)
        if not fits[pattern] or matched(pattern, path.name) != found:
            pattern = f"{path.absolute().parent.name}/{path.name}"
            settings |= {"labels": found} if found else {}
            sources = {pattern: {}} | sources
        if settings or found:
            sources[pattern] = merged_settings(sources.get(pattern, {}), settings)
    return {pattern: own for pattern, own in sources.items() if own or "{" in pattern}


def sources_text(sources: Mapping[str, Values], indent: str = "  ") -> str:
    lines = []
    for pattern, own in sources.items():
        lines.append(f"{indent}{inline(pattern)}:{'' if own else ' {}'}\n")
        lines += [f"{indent}  {name}: {inline(value)}\n" for name, value in own.items()]
    return "".join(lines)


def add_sources(path: Path, sources: Mapping[str, Values]) -> bool:
    """Adds lines to programme.yaml and changes none. Returns False if its style does not allow that."""
    before = path.read_bytes()
    text = before.decode(errors="surrogateescape")
    if block := re.search(r"(?m)^sources: *(#.*)?\r?\n(?=(?: *(?:#.*)?\r?\n)*( *))", text):
        text = text[: block.end()] + sources_text(sources, block[2] or "  ") + text[block.end() :]
    else:
        text += "\n## How each kind of file is laid out.\nsources:\n" + sources_text(sources)
    path.write_bytes(text.encode(errors="surrogateescape"))
    try:
        load_rules(path.parent)
    except InputError:
        path.write_bytes(before)
        return False
    return True
