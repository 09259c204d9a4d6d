"""Draw the home-screen icons from the console's icon.svg. Needs Chromium."""

import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

STATIC = Path(__file__).parents[1] / "src/rota/server/console/static"
SIDES = (192, 512)


def main() -> None:
    # A phone cuts its own shape out of the square, so the colour runs to the edges.
    square = (STATIC / "icon.svg").read_text(encoding="utf-8").replace(' rx="8"', "")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_content(f'<body style="margin: 0; display: grid">{square}')
        for side in SIDES:
            page.set_viewport_size({"width": side, "height": side})
            page.screenshot(path=STATIC / f"icon-{side}.png")


if __name__ == "__main__":
    main()
