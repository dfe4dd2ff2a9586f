"""A recording's offline page, on a phone."""

from dataclasses import replace

import numpy as np
import pytest
from project import browser_page

import ecgflow
from ecgflow.data.simulate import simulate_record, write_record

# The first and last beat of each series of V beats: runs of 80 s, 25 s and 3 beats, and couplets.
SERIES = [(5, 115), (130, 165), (180, 182), *((n, n + 1) for n in range(190, 250, 5))]
SMALLEST_TEXT = """() => Math.min(...[...document.querySelectorAll("text, td, small, .limit")]
    .filter(one => one.textContent.trim())
    .map(one => parseFloat(getComputedStyle(one).fontSize) * (one.getScreenCTM?.().a ?? 1)))"""
MARKED_BEATS = """figure => [...figure.querySelectorAll("svg")].flatMap(row => {
    const mark = row.querySelector(".event")?.getBBox();
    return [...row.querySelectorAll("text[y='4']")].filter(beat => {
        const x = +beat.getAttribute("x");
        return mark && x >= mark.x && x <= mark.x + mark.width;
    }).map(beat => beat.textContent);
}).join("")"""


def test_every_listed_event_is_marked_on_a_strip_whole_or_cut(tmp_path):
    write_record(tmp_path / "a", simulate_record(0, 1, 240))
    result = ecgflow.annotate(tmp_path / "a")
    line, labels = result.timeline, np.full(len(result.beats), "N")
    for first, last in SERIES:
        labels[first : last + 1] = "V"
    line = replace(line, called=line.called | {"predicted": labels})
    with browser_page() as page:
        page.set_viewport_size({"width": 375, "height": 700})
        page.goto(replace(result, timeline=line).write(tmp_path).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        assert page.evaluate(SMALLEST_TEXT) >= 12
        assert "less reliable" in page.locator("#S .limit").inner_text()
        assert "12, the 10 longest here" in page.locator("#events").inner_text()

        links = page.locator("#events li a").evaluate_all("all => all.map(a => a.hash)")
        assert len(set(links)) == page.locator("#events li").count() == 13
        longest, *others = (page.locator(link) for link in links)
        assert "not shown" in longest.locator(".cut").inner_text()
        for figure, beats in zip(others, [36, 3, *[2] * 10], strict=True):
            assert figure.evaluate(MARKED_BEATS) == "V" * beats
        assert page.locator("#events").locator("tr").first.inner_text().count("a minute") == 3

        row = others[1].locator("svg").first
        assert row.locator(".event").bounding_box()["x"] < 350
        _, minutes, seconds = map(int, row.locator(".time").nth(2).text_content().split(":"))
        start, beats = 60 * minutes + seconds, row.locator("text.V").first
        assert start + float(beats.get_attribute("x")) / 25 == pytest.approx(
            line.times[180], abs=0.01
        )
        trace, pulse = (part.bounding_box() for part in row.locator(".trace").all()[:2])
        signal = result.labelled.signal
        shown = signal.samples[int(start * signal.rate) : int((start + 10) * signal.rate), 0]
        assert trace["height"] / pulse["height"] == pytest.approx(np.ptp(shown), rel=0.15)
