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

STUDENT, SCHOOL = "S2021-0002", "School 02"


def save(name: str, png: bytes) -> None:
    Image.open(io.BytesIO(png)).convert("RGB").quantize(128).save(
        Path(__file__).with_name(name), optimize=True
    )


demo = Path(sys.argv[1]).resolve()
with (
    TemporaryDirectory() as out,
    sync_playwright() as playwright,
    playwright.chromium.launch(executable_path=shutil.which("chromium")) as browser,
):
    page = browser.new_page(viewport={"width": 1100, "height": 1165}, device_scale_factor=1.5)
    page.goto((demo / "published/main/latest/report.html").as_uri())
    save("report.png", page.screenshot())
    page.add_style_tag(content=".plots { padding: 12px }")
    save("growth.png", page.locator(".plots").first.screenshot())
    vertiscale = Path(sys.executable).with_name("vertiscale")
    subprocess.run([vertiscale, "cards", demo, STUDENT, "--out", out], check=True)
    page.goto(next(Path(out).rglob(f"{STUDENT}.html")).as_uri())
    save("student.png", page.locator("article").screenshot())
    subprocess.run([vertiscale, "reports", demo, "--school", SCHOOL, "--out", out], check=True)
    page.set_viewport_size({"width": 960, "height": 800})
    page.goto(next(Path(out).rglob(f"{SCHOOL}.html")).as_uri())
    end = page.locator("section").nth(2).bounding_box()["y"]
    save(
        "school.png", page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": 960, "height": end + 12})
    )
