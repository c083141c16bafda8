"""One programme under `vertiscale serve`, whose server also has a worker. The tests build on one another."""

import json
import os
import re
import signal
import socket
import sys
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread
from types import SimpleNamespace

import duckdb
import psutil
import pytest
import yaml

from irt.errors import InputError
from programme.hashing import folder_hashes
from tests.operations.processes import ENDED, Machine, answers_to, basic, everything_in, until
from tests.pipeline.school import answers, one_grade, renamed
from tests.report.conftest import OFFLINE

OFTEN = "* * * * * */2"
ROOT = Path(__file__).parents[2]
STUDENTS = set(one_grade().abilities["student_id"])


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("machine"))


def with_a_stray_id(wave):
    """The error quotes the cell, which lies in row 7."""
    frame = one_grade().frame(wave).copy()
    frame[answers(frame)[0]] = frame[answers(frame)[0]].astype(str)
    frame.loc[5, answers(frame)[0]] = student = frame["student_id"][5]
    return frame, student


def first_tick(api, inbox):
    until(lambda: api.runs(inbox, "PENDING", "RUNNING", *ENDED))
    api.ask(f"deployments/{inbox['id']}/pause_deployment")
    until(lambda: not api.runs(inbox, "PENDING", "RUNNING"))
    return api.ended(inbox)[0]


@pytest.fixture(scope="module")
def served(machine, first_year):
    """Release 1 is live. Wave 2025 has a bad cell, and 2026 shares no item and is not READY."""
    school = first_year.copy(machine.folder / "exams")
    school.set_rules(schedule=OFTEN, approval="manual")
    school.drop(with_a_stray_id("2025")[0], "2025")
    untied = one_grade().frame("2026")
    untied = untied.drop(columns=untied.columns.intersection(answers(one_grade().frame("2025"))))
    school.drop(untied, "2026", ready=False)
    with ExitStack() as stack:

        def start():
            own.process, own.said, own.api = stack.enter_context(machine.serving(school.folder))

        own = SimpleNamespace(school=school, start=start)
        start()
        own.inbox = own.api.deployment("vertiscale-run/inbox")
        own.tick = first_tick(own.api, own.inbox)
        yield own


def test_the_schedule_takes_the_inbox_and_says_what_it_refused(served):
    assert (served.tick["auto_scheduled"], served.tick["name"]) == (True, "exams: inbox")
    assert (served.tick["state_type"], served.tick["state_name"]) == ("FAILED", "BadInput")
    assert "answers.csv, row 7" in served.tick["state"]["message"]


def test_the_password_is_the_owners_alone(served):
    login = served.school.folder / ".prefect" / "login"
    assert (login.stat().st_mode & 0o777, login.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert served.api.login.partition(":")[2] not in served.said()


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({}, (200, 101)),
        ({"Host": "localhost:8000", "Origin": "http://localhost:8000"}, (200, 101)),  # Through a tunnel.
        ({"Authorization": None}, (401, 401)),
        (basic("admin:guess"), (401, 401)),
        ({"Origin": "http://other.example"}, (403, 403)),
        ({"Origin": "http://127.0.0.1:1"}, (403, 403)),
        ({"Origin": "null"}, (403, 403)),
        ({"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"}, (403, 403)),
        ({"Host": "other.example"}, (403, 403)),
        ({"Host": "127.0.0.1.other.example", "Origin": "http://127.0.0.1.other.example"}, (403, 403)),
    ],
)
def test_only_the_owner_gets_in_over_http_and_websocket(served, headers, expected):
    sent = {name: value for name, value in (basic(served.api.login) | headers).items() if value}
    assert answers_to(served.api.address, **sent) == expected


def test_reports_are_served_behind_the_password_and_no_other_file_is(served):
    api, release = served.api, f"{served.api.address}/reports/published/main/1"
    assert api.get(f"{release}/report.html", auth=None).status_code == 401
    report = api.get(f"{release}/report.html")
    assert report.content == (served.school.release(1) / "report.html").read_bytes()
    assert [student for student in STUDENTS if student in report.text] == []
    for other in ("scores.csv", "..%2F..%2F..%2Fblocked%2Ferror.txt", "..%2F..%2F..%2F.prefect%2Flogin"):
        assert api.get(f"{release}/{other}").status_code == 404


@contextmanager
def operator(chromium, api):
    """A browser at 1,280 pixels that has signed in. Nothing that it shows may load from elsewhere."""
    from playwright.sync_api import sync_playwright

    asked, (name, password) = [], api.login.split(":")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        page = browser.new_page(
            viewport={"width": 1280, "height": 900}, http_credentials={"username": name, "password": password}
        )
        page.set_default_timeout(120_000)
        page.on("request", lambda request: asked.append(request.url))
        page.route(lambda url: not url.startswith(api.address), lambda route: route.abort())
        yield page
    assert [url for url in asked if not url.startswith((api.address, "data:", "blob:"))] == []


def test_an_operator_mends_reviews_approves_and_rolls_back_in_the_browser(served, chromium, tmp_path):
    school, api = served.school, served.api

    def status():
        page.goto(served.said().partition("Status: ")[2].split()[0])
        return page.get_by_test_id("markdown-display").filter(has_text="Reload the page").inner_text()

    def start(link, reason=None):
        page.get_by_role("link", name=link).click()
        page.get_by_text("The programme's folder.").wait_for()
        if reason:
            page.get_by_label("reason").fill(reason)
        return api.final_state(until(submitted).json()["id"])

    def submitted():
        """503 means that SQLite was busy, and the operator presses the button again."""
        with page.expect_response("**/create_flow_run") as created:
            page.get_by_role("button", name="Submit").click()
        assert created.value.ok or created.value.status == 503, created.value.text()
        return created.value.ok and created.value

    with operator(chromium, api) as page:
        until(lambda: "paused" in api.artifact("status"))
        shown = status()
        assert re.search(r"answers.csv, row 7: item \w+ has the value \[withheld\].* `?codes:", shown)
        assert "inbox/2026 is not taken until it holds a file named READY" in shown
        assert "The schedule is paused" in shown
        assert "Release 1 is live" in shown

        school.drop(one_grade().frame("2025"), "2025")
        assert start("Run now")["name"] == "AwaitingApproval"
        shown = status()
        assert "Release 2 awaits approval (wave 2025). No earlier score moved." in shown
        assert "row 7" not in shown
        page.screenshot(path=tmp_path / "prefect-ui.png")  # docs/images has a copy.
        page.get_by_role("link", name="Report of release 2").click()
        page.get_by_role("heading", name="Release 2").first.wait_for()
        page.go_back()

        assert start("Approve", "Read the report")["name"] == "Approved"
        assert "Release 2 is live (wave 2025)" in status()
        assert school.release().resolve().name == "2"

        assert start("Roll back to release 1", "Too early")["name"] == "RolledBack"
        shown = status()
        assert "main: rolled back" in shown
        assert "Release 1 is live" in shown

        for key, cell in (("main-anchors", "kept"), ("main-trend", "G3")):
            (artifact,) = api.ask("artifacts/filter", artifacts={"key": {"any_": [key]}})
            page.goto(f"{api.address}/artifacts/artifact/{artifact['id']}")
            page.get_by_role("cell", name=cell).first.wait_for()
            assert page.get_by_role("table").evaluate(
                "table => table.scrollWidth <= table.parentNode.clientWidth"
            )
    notes = [event["note"] for event in school.status()["history"][-2:]]
    assert notes[0].endswith(": Read the report") and notes[1] == "Too early"


def test_a_decision_by_command_reaches_the_status_and_the_events(served, second_year):
    served.school.do("rollback", 2, "--reason", f"Asked for by {min(STUDENTS)}")
    until(lambda: "Release 2 is live" in served.api.artifact("status"))
    assert served.school.table("scores").equals(second_year.table("scores"))
    until(lambda: len(served.api.events("vertiscale.", served.school.folder)) == 5)
    told = [
        (e["event"], e["payload"]["release"]) for e in served.api.events("vertiscale.", served.school.folder)
    ]
    kinds = [("prepared", 2), ("approved", 2), ("published", 2), ("rolled-back", 1), ("rolled-back", 2)]
    assert told == [(f"vertiscale.{kind}", release) for kind, release in kinds]


def test_each_wave_keeps_its_own_named_tasks(served):
    (wave,) = served.api.ask("flow_runs/filter", flows={"name": {"any_": ["vertiscale-wave"]}})
    assert (wave["name"], wave["state_name"]) == ("main 2025", "AwaitingApproval")
    tasks = served.api.tasks(wave["id"])
    assert {"calibrate main 2025 grade G3", "prepare main 2025"} <= {task["name"] for task in tasks}
    assert {task["state_name"] for task in tasks} == {"Completed"}


def test_a_worker_among_a_teams_own_flows_keeps_the_schedule_and_runs_a_wave_again(served, machine):
    school, api = served.school, served.api
    settings = yaml.safe_load((ROOT / "prefect.yaml").read_text())
    for deployment in settings["deployments"]:
        deployment["name"] += "-by-worker"
    # Its ticks start only when all is deployed, since they would compete for SQLite's one writer.
    settings["deployments"][0]["schedules"][0] |= {"cron": OFTEN, "active": False}
    (machine.work / "prefect.yaml").write_text(yaml.safe_dump(settings))
    school.set_rules(approval="automatic")
    before, frame = folder_hashes(school.release(2)), one_grade().frame("2025").copy()
    frame.loc[0, answers(frame)] = 1 - frame.loc[0, answers(frame)]
    file = school.file(frame[:1].drop(columns="wave"), "corrected.csv")
    shell = {
        "PREFECT_API_URL": f"{api.address}/api",
        "PREFECT_API_AUTH_STRING": api.login,
        "PREFECT_CLIENT_MAX_RETRIES": "8",
        "DO_NOT_TRACK": "1",
        "NO_PROXY": "127.0.0.1",
    }
    worker = ["worker", "start", "--pool", "vertiscale", "--type", "process", "--limit", 1]
    with machine.started("prefect", *worker, PREFECT_WORKER_QUERY_SECONDS="1", **shell):
        until(lambda: api.get("work_pools/vertiscale").is_success)
        machine.run("prefect", "deploy", "--all", VERTISCALE_PROGRAMME=str(school.folder), **shell)
        inbox = api.deployment("vertiscale-run/inbox-by-worker")
        schedule = f"deployments/{inbox['id']}/schedules/{inbox['schedules'][0]['id']}"
        api.patch(schedule, json={"active": True}).raise_for_status()
        tick = first_tick(api, inbox)
        assert (tick["auto_scheduled"], tick["state_name"]) == (True, "RolledBack")
        rerun = api.deployment("vertiscale-rerun/wave-by-worker")
        state = api.outcome(rerun, wave=2025, files=[str(file)], correction=True)
    differences = school.table("differences")
    moved = (differences["old_scaled_score"] != differences["new_scaled_score"]).sum()
    assert moved > 1  # The wave's new items were fitted again.
    assert state["name"] == "Published"
    assert state["message"].startswith(
        f"Release 3 of main is live. Earlier scores moved: {moved}, by at most"
    )
    assert f"| 2025 | 0 | 0 | {moved} |" in api.artifact("main-differences")
    assert folder_hashes(school.release(2)) == before
    assert api.post(f"deployments/{rerun['id']}/create_flow_run", json={}).is_client_error


def test_prefect_yaml_holds_the_deployments_of_serve(served):
    found = served.api.ask("deployments/filter")

    def described(by_worker):
        return {
            (own["flow_id"], own["name"].removesuffix("-by-worker"), len(own["schedules"])): (
                own["parameters"],
                own["parameter_openapi_schema"],
            )
            for own in found
            if bool(own["work_pool_name"]) == by_worker
        }

    assert described(by_worker=True) == described(by_worker=False)
    assert len(described(by_worker=False)) == 7


@contextmanager
def receiver():
    """Yields the address of a webhook on loopback, and the list of the bodies that it receives."""
    bodies = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])).decode())
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", bodies
        server.shutdown()


def test_the_documented_automation_delivers_the_message_of_a_block(served):
    api, page = served.api, (ROOT / "docs/operations.md").read_text()
    automation = json.loads(re.search(r"```json\n(.*?)```", page, re.S)[1])
    (schema,) = api.ask("block_schemas/filter", block_schemas={"block_type_id": {"any_": [
        api.get("block_types/slug/webhook").json()["id"]]}})  # fmt: skip
    with receiver() as (url, bodies):
        kind = {"block_schema_id": schema["id"], "block_type_id": schema["block_type_id"]}
        webhook = api.ask("block_documents/", name="alerts", data={"url": url}, **kind)
        automation["actions"][0]["block_document_id"] = webhook["id"]
        api.ask("automations/", **automation)
        (served.school.folder / "inbox/2026/READY").touch()
        state = api.outcome(served.inbox)
        assert (state["type"], state["name"]) == ("FAILED", "Blocked")
        assert "Wave 2026 of main did not pass connected" in state["message"]
        assert "Release 3 is still live" in state["message"]
        assert until(lambda: bodies, 120) == [state["message"]]
    report = re.search(r"\[Report of the block\]\((.*?)\)", api.artifact("status"))[1]
    assert "connected" in api.get(api.address + report).text
    assert "Waive" not in api.artifact("status")  # Nobody may waive that gate.


def test_a_run_from_the_command_line_shows_in_the_ui(served, machine):
    frame, student = with_a_stray_id("2026")
    said = machine.run(
        "vertiscale", "run", served.school.folder, served.school.file(renamed(frame), "stray.csv"), expect=2
    )
    assert student in said
    assert f"Reporting to Prefect's server at {served.api.address}" in said
    (run,) = served.api.ask("flow_runs/filter", sort="START_TIME_DESC", limit=1)
    assert (run["name"], run["state_name"], run["deployment_id"]) == ("exams: stray.csv", "BadInput", None)


def test_the_next_tick_fits_no_blocked_wave_again_and_keeps_the_reason_of_a_refusal(served):
    api = served.api
    run = api.start(served.inbox)
    assert api.final_state(run)["name"] == "Blocked"
    until(lambda: len(api.tasks(run)) > 1)
    assert sorted(task["name"] for task in api.tasks(run)) == ["ingest", "update main"]
    assert len(api.events("vertiscale.blocked", served.school.folder)) == 1
    assert "stray.csv, row 7" in api.artifact("status")
    assert with_a_stray_id("2026")[1] in served.school.do("status")
    logs = str(api.ask("logs/filter", logs={"level": {"ge_": 40}}))
    assert "Blocked" in logs
    assert [word for word in ("Traceback", "NoneType") if word in logs] == []


def test_a_programme_is_served_once(served):
    assert f"is served already, at {served.api.address}" in served.school.do("serve", expect=2)


@contextmanager
def run_at_work(served):
    """Yields a run whose first task waits, because an analyst has the store open."""

    def opened():
        with suppress(duckdb.IOException):  # The server reads it now and then, to renew the status.
            return duckdb.connect(served.school.folder / "store.duckdb")

    with until(opened):
        run = served.api.start(served.inbox)
        until(lambda: [task for task in served.api.tasks(run) if task["state_type"] == "RUNNING"])
        yield run


def states_of_tasks(api, run):
    return {task["state_type"] for task in api.tasks(run)}


@pytest.mark.slow
def test_a_cancelled_run_says_so(served):
    api = served.api
    with run_at_work(served) as run:
        api.ask(f"flow_runs/{run}/set_state", state={"type": "CANCELLING", "name": "Cancelling"})
        assert api.final_state(run)["name"] == "Cancelled"
    until(lambda: api.state(run)["message"].startswith("An operator cancelled the run."), 30)
    until(lambda: states_of_tasks(api, run) <= set(ENDED))


@pytest.mark.slow
def test_no_task_stays_running_when_only_the_run_is_killed(served):
    with run_at_work(served) as run:
        max(psutil.Process(served.process.pid).children(), key=psutil.Process.create_time).kill()
    assert served.api.final_state(run)["type"] == "CRASHED"
    until(lambda: states_of_tasks(served.api, run) == {"CRASHED"})


def test_after_a_kill_the_password_and_the_pause_hold_and_no_task_stays_running(served):
    assert served.said().count(f"{served.school.folder}/blocked/2026") == 1
    login = served.api.login
    with run_at_work(served) as run:
        for process in [
            psutil.Process(served.process.pid),
            *psutil.Process(served.process.pid).children(True),
        ]:
            process.kill()
    served.start()
    api = served.api
    assert (api.state(run)["type"], states_of_tasks(api, run)) == ("CRASHED", {"CRASHED"})
    assert api.login == login
    paused = {own["name"] for own in api.ask("deployments/filter") if own["paused"]}
    assert paused == {"inbox", "inbox-by-worker"}


def test_ctrl_c_cancels_the_run_and_leaves_no_process(served):
    school, api = served.school, served.api
    school.drop(one_grade().frame("2026"), "2026", "mended.csv")
    school.do("withdraw", "inbox/2026/answers.csv")
    run, live = api.start(served.inbox), school.live()
    until(lambda: api.state(run)["type"] == "RUNNING")
    family = psutil.Process(served.process.pid).children(recursive=True)
    os.killpg(served.process.pid, signal.SIGINT)
    assert served.process.wait(180) == 0, served.said()
    until(lambda: not any(own.is_running() and own.status() != "zombie" for own in family), 30)
    assert "Traceback" not in served.said()
    assert "Crashed" not in served.said()
    assert served.said().endswith("Stopped.\n")
    assert school.live() == live
    assert "Release 4 of main is live" in school.do("run")


def test_no_student_reached_prefect_and_nothing_else_was_touched(served, machine):
    held = everything_in(served.school.folder / ".prefect")
    assert "calibrate main 2025 grade G3" in held
    assert "main-anchors" in held
    assert [student for student in STUDENTS if student in held] == []
    machine.assert_nothing_else_was_touched()


def test_a_port_in_use_is_named(school):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} cannot be used" in school.do("serve", "--port", port, expect=2)


def test_a_schedule_that_is_no_cron_expression_is_refused():
    from flows.runtime.serving import schedule_of

    with pytest.raises(InputError, match="`schedule: daily` is no cron expression"):
        schedule_of("daily")


@pytest.mark.parametrize("command", ["run", "serve"])
def test_windows_is_told_to_use_wsl(vertiscale, monkeypatch, tmp_path, command):
    monkeypatch.setattr("flows.cli.sys", SimpleNamespace(**vars(sys) | {"platform": "win32"}))
    outcome = vertiscale(command, tmp_path)
    assert (outcome.status, "WSL" in outcome.err) == (2, True)
