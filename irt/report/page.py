"""Every page is a template in `templates/`, which holds its words and its order. Python prepares the data."""

import re
from typing import Any, Literal, NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from irt.report import gate_tables
from irt.report.fonts import font_faces
from irt.report.tables import counted, newest_first, number, prose, table

TEMPLATES = Environment(
    loader=PackageLoader("irt.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals |= {
    each.__name__: each for each in (counted, font_faces, newest_first, number, prose, table)
}
TEMPLATES.globals |= {"gate_tables": gate_tables, "sections_in": re.compile('<h2 id="(.*?)">(.*?)<').findall}


class Banner(NamedTuple):
    """The verdict at the top of a report."""

    tone: Literal["pass", "warn", "block"]
    headline: str
    message: str = ""


def render(template: str, **values: object) -> str:
    return TEMPLATES.get_template(template).render(values).lstrip()


def macros(template: str) -> Any:
    return TEMPLATES.get_template(template).module
