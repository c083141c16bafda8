"""Redraws the pictures in this folder with Chromium.

vertiscale demo demo && python docs/images/redraw.py demo
"""

import io
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from PIL import Image
from playwright.sync_api import sync_playwright

STUDENT = "S2021-0002"


def save(name: str, png: bytes) -> None:
    Image.open(io.BytesIO(png)).convert("RGB").quantize(128).save(
        Path(__file__).with_name(name), optimize=True
    )


demo = Path(sys.argv[1]).resolve()
with (
    TemporaryDirectory() as cards,
    sync_playwright() as playwright,
    playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
):
    page = browser.new_page(viewport={"width": 1100, "height": 1165}, device_scale_factor=1.5)
    page.goto((demo / "published/main/latest/report.html").as_uri())
    save("report.png", page.screenshot())
    page.add_style_tag(content=".plots { padding: 12px }")
    save("growth.png", page.locator(".plots").first.screenshot())
    vertiscale = Path(sys.executable).with_name("vertiscale")
    subprocess.run([vertiscale, "cards", demo, STUDENT, "--out", cards], check=True)
    page.goto((Path(cards) / f"{STUDENT}.html").as_uri())
    save("student.png", page.locator("article").screenshot())
