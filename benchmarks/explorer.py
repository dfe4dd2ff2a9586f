"""The explorer's speed and size: ECGFLOW_MIRROR=DIR python benchmarks/explorer.py"""

import os
import shutil
import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from measure import MITDB, command, join_records, missed, real_mirror, report, scratch
from playwright.sync_api import sync_playwright

from ecgflow.data.datasets.digits import read_mnist
from ecgflow.explorer.maps import even_sample

MNIST = Path("ossci-datasets.s3.amazonaws.com/mnist")
# From the release of the button until the frame that shows the new slot has been drawn.
TIME_CLICKS = """window.clicks = [];
addEventListener("pointerup", ({ timeStamp }) => requestAnimationFrame(() =>
  setTimeout(() => clicks.push(performance.now() - timeStamp))));"""


def digits(folder: Path) -> None:
    mnist = read_mnist(real_mirror() / MNIST, [f.name for f in (real_mirror() / MNIST).iterdir()])
    chosen = even_sample(mnist["labels"], 1000, seed=0)
    np.savez(folder / "digits.npz", **{name: array[chosen] for name, array in mnist.items()})
    with patch.dict(os.environ, NUMBA_CACHE_DIR=str(folder / "compiled")):
        first, *later = (command(folder, "ecgflow", "explore", "digits.npz") for _ in range(3))
    ours = min(cost.seconds for cost in later)
    report("explore, 1,000 digits from pixels to page", ours, "s", most=12)
    report("  the first time, when it compiles", first.seconds, "s", most=12)
    script = Path(__file__).with_name("plain_explorer.py").absolute()
    peer = command(folder, "python", "-W", "ignore", script, "digits.npz").seconds
    report("  times the plain script's speed", peer / ours, "x", least=2)


def beats(folder: Path) -> None:
    records = [real_mirror() / MITDB / name for name in ("100", "200", "213", "232", "233")]
    join_records(folder / "long", records)
    cost = command(folder, "ecgflow", "explore", "long", "--beats", "atr", "--out", "beats.html")
    report("explore, 10,000 beats from a recording to page", cost.seconds, "s", most=90)
    report("  memory", cost.megabytes, "MB")
    browse(folder / "beats.html")


def browse(file: Path) -> None:
    report("  the page", file.stat().st_size / 1e6, "MB", most=20)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1600, "height": 900})
        start = time.perf_counter()
        page.goto(file.as_uri())
        page.locator("#map").click(trial=True)
        report("  opening it", time.perf_counter() - start, "s", most=2)
        page.evaluate(TIME_CLICKS)
        box, times = page.locator("#map").bounding_box(), []
        for x, y in np.random.default_rng(0).uniform(0.25, 0.75, (30, 2)):
            before = page.inner_text("#slot-a h2")
            page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
            page.wait_for_timeout(150)
            if page.inner_text("#slot-a h2") != before:
                times.append(page.evaluate("clicks.at(-1)"))
        report("  answering a click, the median", np.median(times), "ms")
        report("  the slowest", max(times), "ms", most=100)


if __name__ == "__main__":
    with scratch() as folder:
        digits(folder)
        beats(folder)
    sys.exit(f"Missed: {'; '.join(missed)}" if missed else 0)
