import pytest

from tests.pipeline.school import School, one_grade


@pytest.fixture(autouse=True)
def runs_outside_prefect(request, monkeypatch):
    """Unless a test looks at Prefect's runs, the command has no server to report to."""
    if "last_run" not in request.fixturenames:
        monkeypatch.delenv("PREFECT_API_URL", raising=False)


@pytest.fixture(scope="session")
def first_year(prefect, tmp_path_factory):
    """Wave 2024 as release 1. Not to be changed."""
    school = School.start(tmp_path_factory.mktemp("first") / "school", one_grade().items)
    school.drop(one_grade().frame("2024"), "2024")
    school.do("run")
    return school


@pytest.fixture(scope="session")
def second_year(first_year, tmp_path_factory):
    """And wave 2025 as release 2. Not to be changed."""
    school = first_year.copy(tmp_path_factory.mktemp("second") / "school")
    school.run(one_grade().frame("2025"), "2025.csv")
    return school


@pytest.fixture
def school(first_year, tmp_path):
    return first_year.copy(tmp_path / "school")


@pytest.fixture
def older_school(second_year, tmp_path):
    return second_year.copy(tmp_path / "school")


@pytest.fixture
def new_school(tmp_path):
    return lambda items, **rules: School.start(tmp_path / "school", items, **rules)


@pytest.fixture
def last_run(prefect):
    """The final state of the newest run of a flow."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowFilter
    from prefect.client.schemas.sorting import FlowRunSort

    def read(flow="vertiscale-run"):
        with get_client(sync_client=True) as client:
            of_flow = FlowFilter(name={"any_": [flow]})
            return client.read_flow_runs(flow_filter=of_flow, sort=FlowRunSort.START_TIME_DESC, limit=1)[0]

    return read


@pytest.fixture
def forbid(monkeypatch):
    """Makes a function fail the run that calls it."""

    def patch(name):
        def called(*_, **__):
            raise AssertionError(f"{name} was called")

        monkeypatch.setattr(name, called)

    return patch
