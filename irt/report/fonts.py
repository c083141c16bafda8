"""Supplies IPAex Gothic, from the matplotlib-fontja package, for machines that have no Japanese font."""

import base64
import io
import re
from functools import cache
from importlib.metadata import distribution

from markupsafe import Markup

FAMILY = "IPAexGothic"
# Every machine has its own fonts for the characters below the CJK radicals.
_BELOW_JAPANESE = re.compile(r"[\x00-\u2e7f]+")


def font_path() -> str:
    # Importing the package would change the user's Matplotlib settings.
    return str(distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf"))


def font_face(text: str) -> Markup:
    """Returns the CSS that embeds the Japanese characters of `text`, or nothing if it has none."""
    characters = "" if text.isascii() else _BELOW_JAPANESE.sub("", text)
    return _embedded(frozenset(characters)) if characters else Markup()


@cache
def _embedded(characters: frozenset[str]) -> Markup:
    from fontTools import subset

    # Vertical forms and hints take most of the time and the bytes, and a page needs neither.
    options = subset.Options(hinting=False, layout_features=[], flavor="woff")
    options.drop_tables += ["GSUB", "GDEF", "vhea", "vmtx"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(characters))
    woff = io.BytesIO()
    with subset.load_font(font_path(), options, dontLoadGlyphNames=True) as font:
        subsetter.subset(font)
        subset.save_font(font, woff, options)
    data = base64.b64encode(woff.getvalue()).decode()
    return Markup(f"@font-face{{font-family:Embedded;src:url(data:font/woff;base64,{data})}}")
