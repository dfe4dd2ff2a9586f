"""The review's page in Chromium, by keyboard and by mouse."""

import re
import shutil

import pytest
from playwright.sync_api import expect
from project import browser_page

from ecgflow.holter.review.folder import Folder

MARKUP = "<img src=x onerror=alert(1)>"
NO_PLOTLY = "Plotly = { react: () => new Promise(() => {}) }"


class Tab:
    def __init__(self, page, review, complaints):
        self.page, self.review = page, review
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda r: r.url.startswith(review.address) or complaints.append(r.url))

    def open(self, fragment="#recording=holter"):
        self.page.goto("about:blank")
        self.page.goto(self.review.address + fragment)
        return self.press()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.page.wait_for_selector("body[aria-busy=false]", state="attached")
        return self

    def go(self, time):
        return self.press("t", *time, "Enter")

    def says(self, where, pattern):
        expect(self.page.locator(where)).to_contain_text(re.compile(pattern), timeout=30_000)

    def at(self, seconds):
        """Where a time is on the strip."""
        box = (paper := self.page.locator("#paper")).bounding_box()
        millimetres = 10 + 25 * (seconds - float(paper.get_attribute("data-start")))
        return box["x"] + box["width"] * millimetres / 260, box["y"] + box["height"] / 2

    @property
    def saved(self):
        return Folder(self.review.out).session("holter").now().timeline

    @property
    def reviewed(self):
        return self.saved.beats.query("reviewed")


@pytest.fixture(scope="module")
def served(labelled_ward, reviewing, tmp_path_factory):
    out = shutil.copytree(labelled_ward, tmp_path_factory.mktemp("served") / "ward") / "out"
    with reviewing(out) as review, browser_page() as page:
        yield page.context.browser, review


@pytest.fixture
def new_tab(served):
    (browser, review), complaints = served, []
    (review.out / "holter.edits.json").unlink(missing_ok=True)
    with browser.new_context(viewport={"width": 1366, "height": 768}) as context:

        def opened(with_trend=False):
            page = context.new_page()
            if not with_trend:  # Plotly takes a second to load.
                page.route("**/plotly.js", lambda route: route.fulfill(body=NO_PLOTLY))
            return Tab(page, review, complaints)

        yield opened
    assert not [one for one in complaints if "409" not in str(one)]


def test_a_review_by_keyboard_alone(new_tab):
    tab = new_tab().open()
    model = tab.saved.beats
    tab.press("l", "l", "Shift+L", "q")
    assert tab.reviewed.index.tolist() == [model["confidence"].idxmin()]
    tab.press("z")
    assert tab.reviewed.empty

    # Two beats are picked out of a group, and the rest of it then gets one key.
    tab.press("g", "ArrowDown", "Shift+ArrowDown", "s", "Escape", "f")
    members = model.query("group == 1")
    assert tab.reviewed.index.tolist() == members.index.tolist()
    assert tab.reviewed["label"].value_counts().to_dict() == {"F": len(members) - 2, "S": 2}
    tab.says("#figures", f"{100 * len(members) / len(model):.1f}%")
    tab.press("g", "c")
    assert tab.reviewed.query("group == 2")["label"].equals(model.query("group == 2")["label"])
    tab.says("#target", "Group 3")
    tab.page.wait_for_selector("#groups canvas")
    tab.press(*"zzz")

    first = model.query("time_s > 60")["time_s"].iloc[0]
    tab.go("1:00").press("ArrowRight", "x", *"." * 10, "a", "v")
    changed = tab.saved.beats.query("60 < time_s").iloc[0]
    assert (changed["time_s"], changed["label"]) == (pytest.approx(first + 0.2, abs=0.01), "V")
    tab.go("10").press("i").go("0:00:20").press("o", "u")
    assert tab.saved.unreadable.tolist() == [[10, 20]]
    tab.press("Shift+U", "n", "r").press("1")
    tab.says("#paper", "atrial fibrillation")
    assert tab.saved.readable_seconds == 120
    assert tab.saved.burden_percent["AF"] == pytest.approx(100 / 12, abs=1)
    tab.go("9:00").says("#status", "not in the recording")
    tab.go("95").press("c")
    assert tab.reviewed.query("time_s > 70").index.equals(model.query("90 <= time_s < 100").index)
    tab.says("#paper", "0:01:50")


def test_a_review_by_mouse(new_tab):
    tab = new_tab(with_trend=True).open()
    page, times = tab.page, tab.saved.times
    box = page.locator("#trend .nsewdrag").first.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    start = float(tab.press().page.get_attribute("#paper", "data-start"))
    assert start == pytest.approx(55, abs=0.5)
    one, two, three, four = times[times > 56][:4]
    page.mouse.click(*tab.at(one))
    page.click("#actions .F")
    page.mouse.move(*tab.at(three - 0.15))
    page.mouse.down()
    page.mouse.move(*tab.at(four + 0.15), steps=3)
    page.mouse.up()
    page.click("#actions .Q")
    page.mouse.dblclick(*tab.at((one + two) / 2))
    reviewed = tab.press().reviewed
    assert reviewed["label"].tolist() == [*"FNQQ"]
    expected = [one, (one + two) / 2, three, four]
    assert reviewed["time_s"].tolist() == pytest.approx(expected, abs=0.02)
    page.click("text=Least sure beats")
    page.locator("#items .card").nth(3).click(modifiers=["Shift"])
    tab.says("#target", "4 beats selected")


def test_two_tabs_lose_nothing_and_undo_only_their_own(new_tab):
    first, second = new_tab().open(), new_tab().open()
    first.go("10").press("ArrowRight", "f")
    second.go("20").press("ArrowRight", "q")
    first.says("#figures", f"{200 / len(first.saved.times):.1f}%")
    first.open().press("z", "z").says("#status", "nothing to undo")
    assert first.reviewed["label"].tolist() == ["Q"]
    first.press("y", "h").press("Tab", "Enter")
    first.says("#status", "Undone: 1 beat at 0:00:20")
    assert first.reviewed["label"].tolist() == ["F"]


def test_a_cohort_lists_names_as_text_and_beat_times_show_intervals(new_tab):
    tab = new_tab().open("")
    expect(tab.page.locator("#cohort tbody tr").first).to_contain_text(MARKUP)
    tab.page.keyboard.press("ArrowDown")
    tab.page.keyboard.press("Enter")
    tab.says("#name", re.escape(MARKUP))
    tab.page.click("#kinds >> text=Pause")
    tab.says("#target", r"Pause from 0:01:\d\d.*2\.8 s")
    tab.press("e").says("#target", r"Pause from 0:02:4\d.*3\.3 s")
    tab.press("a").says("#kinds", "Pause 1")
    assert tab.page.locator("img").count() == 0
