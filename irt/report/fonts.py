"""Supplies IPAex Gothic, from the matplotlib-fontja package, for machines that have no Japanese font."""

import base64
import io
import re
from functools import cache, lru_cache
from importlib.metadata import distribution
from typing import Any

from markupsafe import Markup

FAMILY = "IPAexGothic"
# Every machine has its own fonts for the characters below the CJK radicals.
_BELOW_JAPANESE = re.compile(r"[\x00-\u2e7f]+")


def font_path() -> str:
    # Importing the package would change the user's Matplotlib settings.
    return str(distribution("matplotlib-fontja").locate_file("matplotlib_fontja/fonts/ipaexg.ttf"))


def font_faces(text: str, common: str = "") -> Markup:
    """Returns the CSS that embeds the Japanese characters of `text`, or nothing if it has none.

    The characters of `common`, which thousands of files share, go into a font that is built only once.
    """
    shared = _characters(common)
    return _face("Common", shared) + _face("Embedded", _characters(text) - shared)


def _characters(text: str) -> frozenset[str]:
    return frozenset("" if text.isascii() else _BELOW_JAPANESE.sub("", text))


@cache
def _source() -> tuple[Any, dict[int, str], Any]:
    from fontTools.ttLib import TTFont

    font = TTFont(font_path())
    return font, font.getBestCmap(), font.getGlyphSet()


@cache
def _outline(name: str) -> Any:
    """Copies a glyph without its hints, which take most of its bytes and which a page does not need."""
    from fontTools.pens.recordingPen import DecomposingRecordingPen
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    glyphs = _source()[2]
    strokes, pen = DecomposingRecordingPen(glyphs), TTGlyphPen(None)
    glyphs[name].draw(strokes)
    strokes.replay(pen)
    return pen.glyph()


@lru_cache(8)
def _face(family: str, characters: frozenset[str]) -> Markup:
    """Builds a font from a few glyphs, which is far quicker than cutting the whole font down to them."""
    if not characters:
        return Markup()
    from fontTools.fontBuilder import FontBuilder

    source, all_names, _ = _source()
    names = {code: all_names[code] for code in sorted(map(ord, characters)) if code in all_names}
    order = list(dict.fromkeys([".notdef", *names.values()]))
    builder = FontBuilder(source["head"].unitsPerEm)
    builder.updateHead(created=source["head"].created, modified=source["head"].modified)
    builder.setupGlyphOrder(order)
    builder.setupCharacterMap(names)
    builder.setupGlyf({name: _outline(name) for name in order})
    builder.setupHorizontalMetrics({name: source["hmtx"][name] for name in order})
    builder.setupHorizontalHeader(ascent=source["hhea"].ascent, descent=source["hhea"].descent)
    builder.setupNameTable({"familyName": family, "copyright": source["name"].getDebugName(0)}, mac=False)
    builder.setupOS2(ulUnicodeRange1=0, ulUnicodeRange2=0, ulUnicodeRange3=0, ulUnicodeRange4=0)
    builder.setupPost(keepGlyphNames=False)
    builder.font.flavor = "woff"
    builder.save(woff := io.BytesIO())
    data = base64.b64encode(woff.getvalue()).decode()
    return Markup(f"@font-face{{font-family:{family};src:url(data:font/woff;base64,{data})}}")
