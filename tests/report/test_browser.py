import re
from dataclasses import replace

import pytest

from irt.gates import Gate, gates_table
from irt.report import Report, render_report
from tests.report.example import ITEM_NAMES, SCRIPT, long_history
from tests.report.shapes import Shape, report_of, schools_of

BLOCKED = Report(
    title=SCRIPT,
    status="blocked",
    gates=gates_table([Gate("anchor_count", 3, 5, "block", f"中2 lost {SCRIPT}.")]),
)


def school_page():
    shape = Shape(
        dict.fromkeys([("a", "3"), ("b", "3"), ("b", "4")], 80),
        places=((SCRIPT, "A"), (SCRIPT, SCRIPT), ("南", "")),
    )
    report = report_of(shape)
    return schools_of(report.scores, report.scale, language="ja").page(SCRIPT)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a document, and fails if it logs, throws, pops up or asks for anything but itself."""
    page, noise = browser.new_page(), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, noise.append)
    page.on(
        "request",
        lambda request: (
            request.is_navigation_request() or request.url.startswith("data:") or noise.append(request)
        ),
    )

    def open_(html):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        page.evaluate("document.body.offsetHeight, document.fonts.ready")
        return page

    open_.noise = noise
    yield open_
    page.close()
    assert not noise


def test_the_listener_would_hear_a_missing_asset(opened):
    opened("<img src='absent.png'>")
    assert opened.noise
    opened.noise.clear()


@pytest.mark.parametrize("kind", ["release", "blocked", "en", "ja", "school"])
def test_pages_open_quietly_and_fit_the_window(kind, opened, report, pages):
    documents = {
        "release": lambda: render_report(report),
        "school": school_page,
        "blocked": lambda: render_report(BLOCKED),
        "en": lambda: pages(title=SCRIPT).render(report.scores["student_id"].tail(3)),
        "ja": lambda: pages(title=SCRIPT, language="ja").render(report.scores["student_id"].tail(3)),
    }
    page = opened(documents[kind]())
    assert page.locator("script").count() == 0
    assert SCRIPT in page.inner_text("body")
    for width in (1280, 400):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_awkward_names_stay_text_in_tables_and_plots(opened, report):
    dropped = report.anchors[report.anchors["item_id"].isin(ITEM_NAMES.values())].assign(status="dropped")
    page = opened(render_report(replace(report, anchors=dropped)))
    for name in (SCRIPT, "$x_$", "分数の計算"):
        assert name in page.locator("td").all_text_contents()
        assert any(text.startswith(name) for text in page.locator("figcaption").all_text_contents())
        assert name in page.locator("svg text").all_text_contents()


def fonts_drawing(page, selector, text):
    page.locator(selector, has_text=text).first.evaluate("node => node.id = 'probe'")
    tools = page.context.new_cdp_session(page)
    for domain in ("DOM", "CSS"):
        tools.send(f"{domain}.enable")
    root = tools.send("DOM.getDocument")["root"]["nodeId"]
    node = tools.send("DOM.querySelector", {"nodeId": root, "selector": "#probe"})
    return {
        font["isCustomFont"]: font["glyphCount"]
        for font in tools.send("CSS.getPlatformFontsForNode", node)["fonts"]
    }


@pytest.mark.parametrize(("selector", "text", "japanese"), [("td", "分数の計算", 5), ("svg text", "中2", 1)])
def test_the_report_brings_its_own_japanese(selector, text, japanese, opened, report):
    assert fonts_drawing(opened(render_report(report)), selector, text)[True] >= japanese


def test_a_students_page_brings_its_own_japanese(opened, report, pages):
    page = opened(pages(language="ja").render(report.scores["student_id"].tail(1)))
    assert fonts_drawing(page, "h1", "あなたの結果") == {True: 6}


@pytest.mark.parametrize("paper", ["A4", "Letter"])
@pytest.mark.parametrize("language", ["en", "ja"])
def test_each_student_prints_on_one_sheet(paper, language, opened):
    pdf = opened(long_history(language).render()).pdf(format=paper)
    assert len(re.findall(rb"/Type\s*/Page\b", pdf)) == 3


def test_tables_fit_a4_and_keep_their_first_column_on_a_phone(opened, report):
    page = opened(render_report(report))
    page.set_viewport_size({"width": 390, "height": 800})
    moved = """table => {
        table.scrollLeft = 200;
        const x = node => node.getBoundingClientRect().x;
        return [table.scrollLeft, x(table.querySelector('td')) - x(table)];
    }"""
    scrolled, first = page.locator("#item-statistics ~ .table").evaluate(moved)
    assert scrolled > 100 and 0 <= first <= 1
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 703, "height": 800})  # A4 less its margins, at 96 pixels an inch.
    assert page.evaluate(
        "[...document.querySelectorAll('.table')].every(t => t.scrollWidth <= t.clientWidth + 1)"
    )
