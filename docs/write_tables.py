"""Writes docs/tables.md from the tables' declarations: `python docs/write_tables.py`."""

from pathlib import Path

from irt.results.tables import TABLES, PublishedTable

PAGE = Path(__file__).with_name("tables.md")
_INTRODUCTION = """# Published tables

Each table is a UTF-8 CSV file in a [release](programme.md#published-files), and a view of [`vertiscale sql`](programme.md#queries). [`vertiscale fit`](commands.md#fit) writes some of them too, without the columns that need a programme. A column in brackets appears only where it applies.

Text that a spreadsheet would run, such as an id that starts with `=`, gets an apostrophe in front. It stays as it is in `scores.parquet`.
"""  # noqa: E501


def _name(column: str) -> str:
    plain = column.removesuffix("?").replace("[0-9]*", "1…")
    return f"[`{plain}`]" if column.endswith("?") else f"`{plain}`"


def _section(table: PublishedTable) -> str:
    notes = [f"A row for each {table.row}."]
    notes += [f"It is written only with {table.when}."] if table.when else []
    notes += [] if table.of_release else ["Only `fit` writes it."]
    rows = [f"| {', '.join(map(_name, names.split()))} | {text} |" for names, text in table.columns.items()]
    return "\n".join(
        [f"\n## {table.name}\n", " ".join(notes), "\n| Columns | Meaning |\n|---|---|", *rows, ""]
    )


def page() -> str:
    return _INTRODUCTION + "".join(map(_section, TABLES.values()))


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
