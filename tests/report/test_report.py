import re
import subprocess
import sys
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

from irt.gates import Gate, gates_table
from irt.report import Report, render_report, write_report
from irt.report.growth_charts import growth_charts
from tests.report.example import LEVELS

OPTIONAL = [field.name for field in fields(Report) if field.default is None]


def headline(report):
    return re.search(
        r'class="verdict (\w+)".*?<strong>(.*?)</strong>', render_report(report), re.DOTALL
    ).groups()


def rendered(**parts):
    return render_report(Report(title="x", status="passed", **parts))


def titles(html):
    return re.findall("<h2.*?>(.*?)</h2>", html)


def with_chains(report):
    diagnostics = pd.DataFrame(
        {"parameter": ["slope[a]"], "r_hat": 1.001, "ess_bulk": 900.0, "ess_tail": 800.0}
    )
    return replace(report, diagnostics=diagnostics, findings=gates_table([Gate("key", 0, 0, "pass")]))


def test_the_sections_come_in_order(report):
    assert titles(render_report(with_chains(report))) == [
        "Growth",
        "Gates",
        "Data findings",
        "Anchors",
        "Items",
        "Item statistics",
        "Item curves",
        "Precision",
        "Convergence",
        "Predictive checks",
    ]


def test_any_part_may_be_absent_or_empty(report):
    bare = Report(title="x", status="blocked")
    assert titles(render_report(bare)) == []
    for name in [*OPTIONAL, "tests", "checks"]:
        part = getattr(report, name)
        alone = render_report(replace(bare, **{name: part}))
        assert not re.search(r">(nan|None|&lt;NA&gt;)<", alone), name
        if isinstance(part, pd.DataFrame):
            assert titles(render_report(replace(bare, **{name: part[:0]}))) == [], name


@pytest.mark.parametrize(
    ("status", "verdicts", "shown"),
    [
        ("passed", ["pass", "pass"], ("pass", "Passed all 2 gates and checks")),
        ("passed", ["pass", "warn"], ("warn", "Passed, with 1 warning")),
        ("passed", ["pass", "waived"], ("warn", "Passed, with 1 warning")),
        ("passed", ["pass", "block"], ("block", "Blocked by g1")),
        ("passed", [None], ("block", "Blocked by g0")),
        ("passed", [], ("warn", "Not gated")),
        ("not gated", ["pass"], ("warn", "Not gated")),
        ("blocked", ["pass"], ("block", "Blocked")),
    ],
)
def test_the_verdict_fails_closed(status, verdicts, shown):
    gates = gates_table(Gate(f"g{k}", 1, 1, verdict) for k, verdict in enumerate(verdicts))
    assert headline(Report(title="x", status=status, gates=gates)) == shown


def test_a_finding_is_counted_once():
    gates = gates_table([Gate("key", 1, 0, "warn", "Item 3."), Gate("r_hat", 1, 1.01, "pass")])
    assert (
        headline(Report(title="x", status="passed", gates=gates, findings=gates[:1]))[1]
        == "Passed, with 1 warning"
    )


@pytest.mark.parametrize(
    ("value", "limit", "cells"),
    [
        (1.01004, 1.01, ["1.01004", "1.01"]),
        (399.7, 400, ["399.7", "400"]),
        (np.nan, 400, ["missing", "400"]),
        (2e-9, 0.01, ["2.0e-09", "0.01"]),
    ],
)
def test_rounding_never_hides_why_a_gate_failed(value, limit, cells):
    html = rendered(gates=gates_table([Gate("g", value, limit, "block")]))
    assert re.findall('<td class="n">([^<]*)', html) == cells


def test_convergence_lists_the_worst_first_and_nan_before_all():
    diagnostics = pd.DataFrame(
        {"r_hat": [1.0, 1.05, np.nan, 1.0], "ess_bulk": 900.0, "ess_tail": [900, 900, 900, 200]},
        index=["fine", "unmixed", "stuck", "short"],
    )
    rows = re.findall(r'<tr class="(\w*)"><td>(\w+)', rendered(diagnostics=diagnostics))
    assert rows == [("block", "stuck"), ("block", "unmixed"), ("block", "short"), ("", "fine")]


def test_no_student_id_is_written(report):
    assert not set(re.findall(r"S\d{4}-\d{4}", render_report(report)))
    assert report.scores["student_id"].str.fullmatch(r"S\d{4}-\d{4}").all()


def test_nothing_of_a_small_groups_results_reaches_the_report(report):
    """Two reports that differ only in that group's results are the same text."""

    def of_group(table, wave="wave", grade="grade"):
        return (table[wave] == "2025") & (table[grade] == "中2")

    def moved(table, rows, by):
        return table.assign(**{name: table[name] + by * rows for name in table.select_dtypes("float")})

    def variant(by):
        checks = report.checks["2025"]
        tables = {name: moved(table, table["group"] == "中2", by) for name, table in checks.tables().items()}
        groups = report.groups.assign(n=report.groups["n"].mask(of_group(report.groups), 9))
        return replace(
            report,
            gates=gates_table([Gate("trend", by, 0.2, "warn", f"Grade 中2 moved by {by} SD.")]),
            groups=moved(groups, of_group(groups), by),
            scores=moved(report.scores, of_group(report.scores), by),
            trend=moved(report.trend, of_group(report.trend, "to_wave"), by),
            matched_growth=moved(
                report.matched_growth, of_group(report.matched_growth, "to_wave", "to_grade"), by
            ),
            checks={**report.checks, "2025": replace(checks, **tables)},
        )

    html = render_report(variant(0.3))
    assert html == render_report(variant(2.0))
    assert "fewer than 10 students: 中2, 2025." in html
    assert render_report(replace(variant(0.3), min_group_size=9)) != render_report(
        replace(variant(2.0), min_group_size=9)
    )


def test_a_small_group_without_a_mean_hides_no_warning_on_its_grade(report):
    groups = report.groups.copy()
    groups.loc[groups.index[-1], "mean":] = np.nan
    groups.loc[groups.index[-1], "n"] = 3
    gates = gates_table([Gate("trend", 0.7, 0.2, "warn", "Grade 中2 moved by +0.70 SD.")])
    html = render_report(replace(report, groups=groups, gates=gates))
    assert "moved by +0.70" in html and "fewer than 10 students: 中2, 2025." in html


def test_a_report_whose_groups_are_all_small_says_so(report):
    html = render_report(replace(report, min_group_size=1000))
    assert "fewer than 1000 students" in html and not {"Growth", "Precision"} & set(titles(html))


def test_a_group_that_was_only_scored_has_a_row_and_no_point(report):
    groups = report.groups.copy()
    groups.loc[groups.index[-1], "mean":] = np.nan
    html = render_report(replace(report, groups=groups))
    assert html.count("too few for a mean") == html.count(">reference") == 1
    assert [len(points.y) for points in growth_charts(groups)[1].legend()] == [2, 1]


def test_passed_gates_are_summed_up_by_name():
    gates = gates_table(Gate("ess_bulk", value, 400, "pass") for value in range(401, 421))
    overview = rendered(gates=gates).partition("<details>")[0]
    assert re.findall('<td class="n">([^<]*)', overview) == ["20", "401 to 420", "400"]


def test_the_verdict_quotes_the_newest_warnings():
    gates = gates_table(Gate(f"g{k}", 1, 0, "warn", f"Found {k}.") for k in range(6))
    html = render_report(Report(title="x", status="passed", gates=gates.assign(wave=list("abcdef"))))
    assert "<p>f, g5: Found 5.\ne, g4: Found 4." in html and "And 2 more: g1, g0." in html


def test_a_jump_in_the_mean_is_not_crowded_out_by_lesser_warnings():
    gates = gates_table(Gate(name, 1, 0, "warn", "By 1.2 SD. Look.") for name in [*"abcde", "trend"])
    assert "<p>trend: By 1.2 SD.\n" in render_report(Report(title="x", status="passed", gates=gates))


def test_a_command_in_a_message_is_set_off_and_stays_text():
    html = render_report(Report(title="x", status="blocked", message="Use `waive <DIR>`."))
    assert "Use <code>waive &lt;DIR&gt;</code>." in html


def test_raw_scores_of_a_sample_say_so(report):
    checks = report.checks["2025"]
    sampled = {"2025": replace(checks, groups=checks.groups.assign(n=50_000))}
    assert "A random 300 of 50,000 students" in render_report(replace(report, checks=sampled))
    assert "A random" not in render_report(report)


def test_levels_stand_in_the_scales_order_even_when_read_back_as_text(report):
    html = render_report(replace(report, scores=report.scores.astype({"level": "str"})))
    assert tuple(re.findall(f'<th class="n">({"|".join(LEVELS)})<', html)) == LEVELS


def test_dif_lists_the_largest_first_and_no_small_group():
    rows = [("a", 50, 0.2, "A"), ("b", 50, 1.2, "B"), ("c", 50, -2.0, "C"), ("d", 9, 3.0, "C")]
    dif = pd.DataFrame(rows, columns=["item_id", "n_focal", "delta", "category"]).assign(n_reference=50)
    html = render_report(Report(title="x", status="passed", dif=dif))
    assert re.findall(r'<tr class="(\w*)"><td>(\w)', html) == [("warn", "c"), ("", "b")]
    assert "in 2 of 3 comparisons" in html


def test_dropped_anchors_are_marked(report):
    anchors = report.anchors.assign(status=np.where(report.anchors["item_id"] == "M005", "dropped", "kept"))
    rows = re.findall(
        r'<tr class="block"><td>(M\d+)<td class="badge"><b>dropped',
        render_report(replace(report, anchors=anchors)),
    )
    assert set(rows) == {"M005"}


def test_writing_is_repeatable_and_loads_neither_matplotlib_nor_jax(report, tmp_path):
    write_report(report, tmp_path / "here.html")
    pd.to_pickle(report, tmp_path / "report.pickle")
    script = (
        "import sys, pandas; from irt.report import write_report;"
        "write_report(pandas.read_pickle('report.pickle'), 'there.html');"
        "assert not {'matplotlib', 'jax', 'arviz'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert (tmp_path / "here.html").read_bytes() == (tmp_path / "there.html").read_bytes()


def section(html, name):
    return html.partition(f'<h2 id="{name}">')[2].partition("</section>")[0]


def test_every_item_of_every_test_has_its_fit_and_leads_to_its_own_curve(report):
    html = render_report(report)
    curves = dict(re.findall(r'<figure id="(.*?)".*?<figcaption>(.*?)<', html))
    links = re.findall(r'<a href="#(curve-\d+)">(.*?)</a>', section(html, "item-statistics"))
    assert len(links) == sum(len(checks.items) for checks in report.checks.values())
    assert all(curves[target] == item_id for target, item_id in links)
    assert ">RMSD<" in section(html, "item-statistics")


def test_the_item_table_gives_each_options_share_with_the_key_in_bold():
    rows = [("2026", "G3", "M1", 200, 0.25, -0.1, *answer) for answer in (("<A>", 1, 0.25), ("B", 0, 0.75))]
    columns = ["wave", "grade", "item_id", "n", "proportion", "item_rest", "answer", "correct", "share"]
    html = rendered(item_statistics=pd.DataFrame(rows, columns=columns))
    assert '−0.10<td class="list"><b>&lt;A&gt;:&nbsp;25%</b> · B:&nbsp;75%' in html


def test_a_blocked_report_opens_in_plain_words():
    findings = gates_table([Gate("key", 1, 0, "block"), Gate("a_new_check", 1, 0, "block")])
    html = render_report(Report(title="x", status="blocked", findings=findings))
    assert titles(html) == ["What this means", "Data findings"]
    assert all(
        part in html for part in ("No scores were published", "An answer key looks wrong", "answer files")
    )


def test_a_change_that_comes_from_running_out_of_time_says_so(report):
    for points, said in ((-12.0, True), (0.4, False)):
        html = rendered(groups=report.groups, trend=report.trend.assign(not_reached=points))
        assert ("ran out of time" in html) == ("unreached items<" in html) == said
