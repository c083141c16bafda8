"""The reports that `vertiscale serve` hands to the browser. No other file of the programme is served."""

from pathlib import Path
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

REPORT = "report.html"
# The files beside a report hold students' ids, and the reports of schools and classes hold their names.
_FOLDERS = ("published/*/*", "review/*/*", "blocked/*", "blocked/*/*")
# In the sandbox a report's scripts run without the server's origin, so they cannot call the API.
_HEADERS = {"Content-Security-Policy": "sandbox allow-scripts allow-modals", "Cache-Control": "no-store"}


def report_route(folder: Path) -> Route:
    def report(request: Request) -> Response:
        for pattern in _FOLDERS:
            for path in folder.glob(f"{pattern}/{REPORT}"):
                if path.relative_to(folder).as_posix() == request.path_params["path"]:
                    return FileResponse(path, headers=_HEADERS)
        return PlainTextResponse("There is no such report. The programme's status has the current ones.", 404)

    return Route("/reports/{path:path}", report)


def report_url(folder: Path, report: Path) -> str:
    """Has no host, so that it also works through an SSH tunnel."""
    return f"/reports/{quote(report.relative_to(folder).as_posix())}"
