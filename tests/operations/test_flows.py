"""What the flows tell Prefect, in this process and against the tests' shared server."""

from html import unescape

import pandas as pd
import pytest
from markdown_it import MarkdownIt
from prefect import get_client

from flows.decisions import waive_gates, withdraw_file
from flows.run import run_programme
from flows.status_page import show_status
from irt.errors import Unavailable
from programme import ingest as ingestion
from tasks import markdown
from tests.operations.processes import until
from tests.pipeline.school import answers, one_grade


def status_of(school):
    """The text as a reader sees it."""
    page = show_status(school.programme)
    with get_client(sync_client=True) as client:
        return (
            client.request("GET", "/artifacts/{id}", path_params={"id": page})
            .json()["data"]
            .replace("\\", "")
        )


def logs():
    with get_client(sync_client=True) as client:
        return "\n".join(log.message for log in client.read_logs(sort="TIMESTAMP_DESC", limit=100))


@pytest.fixture
def busy_twice(monkeypatch):
    """The first two tries to take files meet a passing trouble. Returns the list of all tries."""
    tries, files = [], ingestion.inbox_files

    def flaky(*arguments):
        tries.append(arguments)
        if len(tries) <= 2:
            raise Unavailable("The database does not answer for 'S-SECRET'.")
        return files(*arguments)

    monkeypatch.setattr(ingestion, "inbox_files", flaky)
    monkeypatch.setattr("tasks.stage.RETRY_SECONDS", [0.01] * 3)
    return tries


def test_a_scheduled_run_tries_a_passing_trouble_again(prefect, school, busy_twice):
    assert run_programme(str(school.folder), scheduled=True, return_state=True).name == "Idle"
    assert len(busy_twice) == 3
    until(lambda: logs().count("Trying again") == 2, 60)
    assert "S-SECRET" not in logs()


def test_a_cron_job_with_no_server_tries_again_too(school, busy_twice, monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    assert "Nothing new" in school.do("run", "--scheduled")
    assert len(busy_twice) == 3


def test_a_command_tells_of_a_passing_trouble_at_once(prefect, school, busy_twice):
    assert run_programme(str(school.folder), return_state=True).name == "BadInput"
    assert len(busy_twice) == 1


def test_a_block_is_not_retried_and_is_waived_only_as_it_was_read(prefect, school, monkeypatch):
    tries = []
    monkeypatch.setattr("flows.update.damage", lambda *_: tries.append(True))  # Each try calls it once.
    monkeypatch.setattr("tasks.stage.RETRY_SECONDS", [0.01] * 3)
    folder, frame = str(school.folder), one_grade().frame("2025").copy()
    first, second, third = answers(frame)[-3:]
    school.drop(frame.assign(**{second: frame[first]}), "2025")
    state = run_programme(folder, scheduled=True, return_state=True)
    assert state.name == "Blocked"
    assert tries == [True]
    assert "main: blocked" in status_of(school)
    read = school.programme.store.blocks.last("main").code

    assert withdraw_file(folder, "Wrong", "2025/answers.csv", return_state=True).name == "Withdrawn"
    school.drop(frame.assign(**{second: frame[first], third: frame[first]}), "2025", "again.csv")
    run_programme(folder, return_state=True)
    refused = waive_gates(folder, "Known", ["copied_columns"], read, return_state=True)
    assert (refused.name, "changed after you read them" in refused.message) == ("BadInput", True)
    code = school.programme.store.blocks.last("main").code
    assert waive_gates(folder, "Known", ["copied_columns"], code, return_state=True).name == "Waived"
    assert "main: pending" in status_of(school)


def test_the_status_says_when_the_rules_cannot_be_read(prefect, school):
    school.set_rules(approval="sometimes")
    assert "`approval`: Input should be `automatic` or `manual`" in status_of(school)


def test_a_waivers_reason_stays_out_of_the_ui():
    from irt.gates import Gate

    gate = Gate("two_grades", 1, 0, "block", "One id is in two grades.", stage="data", waiver="S017 moved up")
    shown = markdown.findings([gate.about(wave="2025")], 5)
    assert "is waived in wave 2025" in shown
    assert "S017" not in shown


@pytest.mark.parametrize(
    "name",
    ["![x](http://127.0.0.1/x)", "<img src=x>", "a|b", "`a|<b>`", "`` <i> `", "**a**\n# b", "\\[x](y)"],
)
def test_users_text_stays_text_in_an_artifact(name):
    page = MarkdownIt().enable("table").render(markdown.table(pd.DataFrame({"Item": [name]})))
    cell = page.partition("<td>")[2].partition("</td>")[0].replace("<code>", "").replace("</code>", "")
    assert "<" not in cell
    assert unescape(cell).replace("`", "").split() == name.replace("`", "").split()
