import shutil

import matplotlib.pyplot as plt
import pytest

from irt.report import StudentPages
from irt.simulation import simulate
from tests.report.example import GRADE_NAMES, ITEM_NAMES, run_waves

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]


@pytest.fixture(scope="session")
def report():
    """Two grades over two waves, with Japanese grades and awkward item names."""
    simulation = simulate(grades=2, waves=2, students=300, items=20, anchors=10, seed=7)
    return run_waves(simulation, grade_names=GRADE_NAMES, item_names=ITEM_NAMES)


@pytest.fixture
def pages(report):
    return lambda **options: StudentPages(report.scores, report.growth, report.scale, **options)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def browser(chromium, tmp_path_factory):
    """Chromium on a machine whose only font is DejaVu Sans, which has no Japanese."""
    import matplotlib
    from playwright.sync_api import sync_playwright

    folder = tmp_path_factory.mktemp("fonts")
    shutil.copy(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", folder)
    (folder / "fonts.conf").write_text(
        f"<fontconfig><dir>{folder}</dir><cachedir>{folder}</cachedir></fontconfig>"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FONTCONFIG_FILE", str(folder / "fonts.conf"))
        with (
            sync_playwright() as playwright,
            playwright.chromium.launch(executable_path=chromium, args=OFFLINE) as started,
        ):
            yield started
