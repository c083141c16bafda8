"""One `vertiscale serve`, whose server also serves a worker. The tests build on one another."""

import os
import signal
import socket
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import yaml

from irt.errors import InputError
from programme.hashing import folder_hashes
from tests.operations.processes import Machine, everything_in, until
from tests.pipeline.school import answers, one_grade
from tests.report.conftest import OFFLINE

OFTEN = "* * * * * */2"
PREFECT_YAML = Path(__file__).parents[2] / "prefect.yaml"


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    return Machine(tmp_path_factory.mktemp("machine"))


def with_a_good_and_a_bad_wave(first_year, folder):
    school = first_year.copy(folder)
    school.drop(one_grade().frame("2025"), "2025")
    untied = one_grade().frame("2026")
    school.drop(untied.drop(columns=untied.columns.intersection(answers(one_grade().frame("2025")))), "2026")
    return school


def with_a_stray_id(school):
    """The error quotes the cell."""
    frame = one_grade().frame("2026")
    frame[answers(frame)[0]] = frame[answers(frame)[0]].astype(str)
    frame.loc[5, answers(frame)[0]] = student = frame["student_id"][5]
    return school.file(frame, "stray.csv"), student


@pytest.fixture(scope="module")
def served(machine, first_year):
    school = with_a_good_and_a_bad_wave(first_year, machine.folder / "served")
    school.set_rules(schedule=OFTEN)
    with machine.serving(school.folder) as (process, said, api):
        inbox = api.deployment("vertiscale-run/inbox")
        ticks = two_ticks(api, inbox)
        rerun = api.deployment("vertiscale-rerun/wave")
        yield SimpleNamespace(
            school=school, api=api, inbox=inbox, rerun=rerun, ticks=ticks, process=process, said=said
        )


def two_ticks(api, inbox):
    until(lambda: api.ended(inbox) and len(api.runs(inbox, "PENDING", "RUNNING") + api.ended(inbox)) > 1)
    api.ask(f"deployments/{inbox['id']}/pause_deployment")
    until(lambda: not api.runs(inbox, "PENDING", "RUNNING"))
    return api.ended(inbox)


@pytest.fixture(scope="module")
def deployed(machine, served, first_year):
    """prefect.yaml with other names and a quicker schedule, outside the source tree."""
    school, api = with_a_good_and_a_bad_wave(first_year, machine.folder / "deployed"), served.api
    settings = yaml.safe_load(PREFECT_YAML.read_text())
    for deployment in settings["deployments"]:
        deployment["name"] += "-by-worker"
    settings["deployments"][0]["schedules"][0]["cron"] = OFTEN
    (machine.folder / "prefect.yaml").write_text(yaml.safe_dump(settings))
    shell = {"PREFECT_API_URL": f"{api.address}/api", "DO_NOT_TRACK": "1", "NO_PROXY": "127.0.0.1"}
    worker = ["worker", "start", "--pool", "vertiscale", "--type", "process", "--limit", 1]
    with machine.started("prefect", *worker, PREFECT_WORKER_QUERY_SECONDS="1", **shell):
        until(lambda: api.get("work_pools/vertiscale").is_success)
        machine.run("prefect", "deploy", "--all", VERTISCALE_PROGRAMME=str(school.folder), **shell)
        inbox = api.deployment("vertiscale-run/inbox-by-worker")
        rerun = api.deployment("vertiscale-rerun/wave-by-worker")
        yield SimpleNamespace(school=school, api=api, inbox=inbox, rerun=rerun, ticks=two_ticks(api, inbox))


@pytest.fixture(params=["served", "deployed"])
def either(request):
    return request.getfixturevalue(request.param)


def test_the_schedule_publishes_a_good_wave_and_blocks_a_bad_one(either, second_year):
    school, first = either.school, either.ticks[0]
    assert first["auto_scheduled"]
    assert (first["state_type"], first["state_name"]) == ("FAILED", "Blocked")
    assert "Wave 2026 of main did not pass connected" in first["state"]["message"]
    assert "Release 2 is still live" in first["state"]["message"]
    assert school.table("scores").equals(second_year.table("scores"))


def test_each_wave_keeps_its_own_named_tasks(either):
    waves = either.api.ask(
        "flow_runs/filter", flow_runs={"parent_flow_run_id": {"any_": [either.ticks[0]["id"]]}}
    )
    ids = {(run["name"], run["state_name"]): run["id"] for run in waves}
    assert ids.keys() == {("main 2025", "Published"), ("main 2026", "Blocked")}
    tasks = either.api.ask("task_runs/filter", flow_runs={"id": {"any_": [ids["main 2025", "Published"]]}})
    assert {"calibrate main 2025 grade G3", "publish main release 2"} <= {task["name"] for task in tasks}
    assert {task["state_name"] for task in tasks} == {"Completed"}


def test_a_wave_that_stays_blocked_is_neither_fitted_again_nor_shown_as_healthy(either):
    api, later = either.api, either.ticks[1]
    assert later["state_name"] == "Blocked"
    assert later["state"]["message"] == either.ticks[0]["state"]["message"]

    def tasks():
        return api.ask("task_runs/filter", flow_runs={"id": {"any_": [later["id"]]}})

    until(lambda: len(tasks()) > 1)
    assert sorted(task["name"] for task in tasks()) == ["ingest", "update main"]
    published, blocked = api.events("vertiscale.", either.school.folder)
    assert (published["event"], published["payload"]["release"]) == ("vertiscale.published", 2)
    assert (blocked["event"], blocked["payload"]["gates"]) == ("vertiscale.blocked", ["connected"])


def test_a_wave_is_run_again_from_the_api(either):
    school, api = either.school, either.api
    school.do("withdraw", "inbox/2026/answers.csv")
    before, frame = folder_hashes(school.release(2)), one_grade().frame("2025").copy()
    frame.loc[0, answers(frame)] = 1 - frame.loc[0, answers(frame)]
    file = school.file(frame[:1].drop(columns="wave"), "corrected.csv")
    state = api.outcome(either.rerun, wave=2025, files=[str(file)], correction=True)
    assert (state["name"], state["message"]) == ("Published", "Release 3 of main is live.")
    assert school.table("differences")["student_id"].nunique() > 1  # The wave's new items were fitted again.
    assert folder_hashes(school.release(2)) == before
    assert api.post(f"deployments/{either.rerun['id']}/create_flow_run", json={}).is_client_error


def test_bad_input_is_told_apart_and_its_students_are_not_named(either):
    file, student = with_a_stray_id(either.school)
    state = either.api.outcome(either.inbox, files=[str(file)])
    assert state["name"] == "BadInput"
    assert student in either.school.do("status")
    logs = either.api.ask("logs/filter", logs={"level": {"ge_": 40}})
    assert "Blocked" in str(logs)
    assert [word for word in (student, "Traceback", "NoneType") if word in str(logs)] == []


def test_prefect_yaml_holds_the_deployments_of_serve(served, deployed):
    def described(by_worker):
        return {
            (own["flow_id"], own["name"].removesuffix("-by-worker"), len(own["schedules"])): (
                own["parameters"] | {"folder": Path(own["parameters"]["folder"]).parent},
                own["parameter_openapi_schema"],
            )
            for own in served.api.ask("deployments/filter")
            if bool(own["work_pool_name"]) == by_worker
        }

    assert described(by_worker=True) == described(by_worker=False)
    assert len(described(by_worker=False)) == 3


def test_the_ui_shows_the_block_and_the_anchors_and_loads_nothing_from_elsewhere(served, chromium):
    from playwright.sync_api import sync_playwright

    asked, address = [], served.api.address

    def only_the_server(route):
        asked.append(route.request.url)
        route.continue_() if asked[-1].startswith(address) else route.abort()

    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as browser,
    ):
        page = browser.new_page()
        page.set_default_timeout(180_000)
        page.route("**/*", only_the_server)
        page.goto(f"{address}/runs/flow-run/{served.ticks[0]['id']}")
        page.get_by_text("Blocked", exact=True).first.wait_for()
        page.get_by_text("Release 2 is still live").first.wait_for()
        page.goto(f"{address}/artifacts/key/main-anchors")
        page.locator("a[href*='/artifacts/artifact/']").first.click()
        page.get_by_role("cell", name="kept").first.wait_for()
    assert [url for url in asked if not url.startswith(address)] == []


def test_other_web_pages_may_not_call_the_api(served):
    headers = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "POST"}
    assert served.api.options("flow_runs/filter", headers=headers).status_code == 400


def test_a_run_from_the_command_line_shows_in_the_ui(served, machine):
    file, student = with_a_stray_id(served.school)
    assert student in machine.run("vertiscale", "run", served.school.folder, file, expect=2)
    (run,) = served.api.ask("flow_runs/filter", sort="START_TIME_DESC", limit=1)
    assert (run["state_name"], run["deployment_id"]) == ("BadInput", None)


def test_a_programme_is_served_once(served):
    assert f"is served already, at {served.api.address}" in served.school.do("serve", expect=2)


def test_ctrl_c_cancels_the_run_and_leaves_no_process(served):
    school, api = served.school, served.api
    school.drop(one_grade().frame("2026"), "2026", "mended.csv")
    run, live = api.start(served.inbox), school.live()
    until(lambda: api.state(run)["type"] == "RUNNING")
    family = psutil.Process(served.process.pid).children(recursive=True)
    os.killpg(served.process.pid, signal.SIGINT)
    assert served.process.wait(180) == 0, served.said()
    until(lambda: not any(own.is_running() and own.status() != "zombie" for own in family), 30)
    assert "Traceback" not in served.said()
    assert served.said().count(f"{school.folder}/blocked/2026") == 1
    assert "Crashed" not in served.said()
    assert served.said().endswith("Stopped.\n")
    assert school.live() == live
    assert "Release 4 of main is live" in school.do("run")


def test_no_student_reached_prefect_and_nothing_left_the_machine(served, deployed, machine):
    held = everything_in(served.school.folder / ".prefect")
    assert "calibrate main 2025 grade G3" in held
    assert "main-anchors" in held
    assert [student for student in one_grade().abilities["student_id"] if student in held] == []
    machine.assert_only_loopback()


def test_a_port_in_use_is_named(school):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} cannot be used" in school.do("serve", "--port", port, expect=2)


def test_a_schedule_that_is_no_cron_expression_is_refused(prefect):
    from flows.runtime.serving import schedule_of

    with pytest.raises(InputError, match="`schedule: daily` is no cron expression"):
        schedule_of("daily")
