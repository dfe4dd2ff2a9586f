"""Every interaction of the explorer's page, in Chromium."""

import csv
import re
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from project import browser_page
from scipy.ndimage import label

from ecgflow.config.explorer import Layout
from ecgflow.explorer.examples import ExampleTopology
from ecgflow.explorer.maps import embed
from ecgflow.explorer.page import Listing, render_page

COUNT = 30
MARKUP = '</script><img src="http://127.0.0.1:9/x" onerror="alert(1)"><b>{{ 1 }}'
FORMULA = '=SUM(1,"2")'
TRUTH = np.array([*"NSV"] * 10)
CALLED = np.where(np.isin(np.arange(COUNT), [4, 11, 20]), "N", TRUTH)
PATIENTS = np.repeat(["p1", MARKUP, FORMULA], 10)
SIGNALS = np.random.default_rng(0).integers(0, 100, (COUNT, 24)) / 99
SIGNALS[:, :2] = 0, 1


def rings(*radii):
    """Rings side by side, each with one loop."""
    rows, columns = np.indices((24, 48))
    spans = [np.hypot(rows - 11, columns - 11 - 24 * i) - r for i, r in enumerate(radii)]
    return np.any(np.abs(spans) < 1.2, axis=0).astype(float)


IMAGES = np.array([rings(9, 3), rings(3), rings(9), *[rings(0)] * 3, rings(5, 5), rings(6)])


class Reader:
    def __init__(self, page, file, mapped):
        self.page, self.file, self.mapped = page, file, mapped

    def open(self, state=""):
        self.page.goto("about:blank")
        self.page.goto(f"{self.file.as_uri()}#{state}")
        expect(self.page.locator("main")).to_be_visible()
        return self.page

    def title(self, slot):
        return self.page.locator(f"#slot-{slot} h2")

    def pin(self, slot):
        """Where a slot's pin points, in the window."""
        x, y = re.findall(
            r"[-\d.e]+(?=[,)])", self.page.get_attribute(f".pin.{slot}", "transform")
        )[:2]
        box = self.page.locator("#points").bounding_box()
        return np.array([float(x) + box["x"], float(y) + box["y"]])

    def spots(self, embedding):
        """Every example's place in the window, from A = 0, B = 1 and the map's own places."""
        places = self.mapped.places[embedding] * [1, -1]
        a, b = self.pin("a"), self.pin("b")
        return a + (places - places[0]) * np.hypot(*(b - a)) / np.hypot(*(places[1] - places[0]))

    def canvas(self):
        return self.page.evaluate("""async () => {
            await new Promise(requestAnimationFrame);
            return document.getElementById("points").toDataURL(); }""")

    def saved(self, button):
        with self.page.expect_download() as download:
            self.page.click(button)
        return download.value.path()


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, made = tmp_path_factory.mktemp("pages"), {}
    facets = {"true_class": TRUTH, "predicted_class": CALLED, "patient": PATIENTS}
    for noun, topology, extras in (
        ("beat", ExampleTopology.of_signals(SIGNALS), {"facets": facets}),
        (
            "digit",
            ExampleTopology.of_images(IMAGES),
            {"facets": {"digit": [*"80011180"]}, "glyphs": "digit"},
        ),
        ("signal", ExampleTopology.of_signals(np.ones((3, 5))), {"facets": {}}),
    ):
        mapped = embed(topology, Layout())
        names = [f"#{number}" for number in range(len(mapped.images))]
        listing = Listing(MARKUP, noun, names, details={}, warning=MARKUP, notes=[MARKUP], **extras)
        (folder / f"{noun}s é.html").write_bytes(render_page(mapped, listing))
        made[noun] = folder / f"{noun}s é.html", mapped
    return made


@pytest.fixture(scope="module")
def watched_page():
    with browser_page() as page:
        page.set_viewport_size({"width": 1440, "height": 900})
        faults = []
        page.on("console", lambda message: faults.append(message.text))
        page.on("pageerror", faults.append)

        def note(request):
            if not request.url.startswith(("file:", "data:")) or request.resource_type not in (
                "document",
                "image",
            ):
                faults.append(request.url)

        page.on("request", note)
        yield page, faults


@pytest.fixture
def page(watched_page):
    page, faults = watched_page
    faults.clear()
    yield page
    assert not faults


@pytest.fixture
def beats(page, files):
    return Reader(page, *files["beat"])


@pytest.fixture
def digits(page, files):
    return Reader(page, *files["digit"])


def test_hovering_and_clicking_find_each_embeddings_points(beats):
    page = beats.open()
    for embedding, title in (("mds", "MDS"), ("isomap", "Isomap"), ("tsne", "t-SNE")):
        page.evaluate("location.hash = 'a=0&b=1'")
        expect(beats.title("a")).to_have_text("#0")
        page.get_by_label(title, exact=True).check()
        spots = beats.spots(embedding)
        page.mouse.move(*spots[7])
        expect(page.locator("#tooltip")).to_contain_text("#7True class: S")
        page.mouse.click(*spots[7])
        page.keyboard.down("Control")
        page.mouse.click(*spots[23])
        page.keyboard.up("Control")
        expect(page.locator(".slot h2")).to_have_text(["#7", "#23"])
        expect(page).to_have_url(re.compile("a=7&b=23"))
    page.locator("#slot-b input").check()
    page.mouse.click(*spots[5])
    expect(page.locator(".slot h2")).to_have_text(["#7", "#5"])


def test_dragging_pans_and_the_wheel_zooms_about_the_pointer(beats):
    page = beats.open("a=0&b=1")
    a, b, picture = beats.pin("a"), beats.pin("b"), beats.canvas()
    page.mouse.move(*a)
    page.mouse.down()
    page.mouse.move(*(a + 30), steps=2)
    page.mouse.up()
    np.testing.assert_allclose(beats.pin("b"), b + 30, atol=1)
    assert beats.canvas() != picture
    page.mouse.wheel(0, -np.log(2) / 0.002)
    expect(page).to_have_url(re.compile(r"view=.*%2C(2|1\.99)"))
    np.testing.assert_allclose(beats.pin("a"), a + 30, atol=1.5)
    np.testing.assert_allclose(beats.pin("b") - beats.pin("a"), 2 * (b - a), atol=1)
    for button, factor in (("fit", 1), ("in", 1.5), ("out", 1)):
        page.click(f"#zoom-{button}")
        np.testing.assert_allclose(beats.pin("b") - beats.pin("a"), factor * (b - a), atol=1)
    assert beats.canvas() == picture


def test_the_keyboard_reaches_the_map_and_picks(beats):
    page = beats.open("a=0&b=1")
    spots = beats.spots("mds")
    page.focus("#filter-error")
    page.keyboard.press("Tab")
    expect(page.locator("#map")).to_be_focused()
    rightward = spots[0, 0] < np.median(spots[:, 0])
    for key in ("ArrowRight" if rightward else "ArrowLeft", "Enter"):
        page.keyboard.press(key)
    picked = int(beats.title("a").inner_text()[1:])
    assert picked and (spots[picked, 0] > spots[0, 0]) == rightward
    page.keyboard.press("Control+Enter")
    expect(beats.title("b")).to_have_text(f"#{picked}")
    page.keyboard.press("Shift+ArrowDown")
    np.testing.assert_allclose(beats.pin("a"), spots[picked] - [0, 60], atol=1)
    for key in "+++r":
        page.keyboard.press(key)
    expect(page.locator("#save-shown")).not_to_contain_text("30 beats")
    for key in ("Escape", "0"):
        page.keyboard.press(key)
    expect(page.locator("#save-shown")).to_contain_text("30 beats")
    np.testing.assert_allclose(beats.pin("a"), spots[picked], atol=1)


def test_each_facet_colours_and_filters(beats):
    page = beats.open()
    pictures = set()
    for facet, value, legend in (
        ("true_class", "V", ["N0", "S0", "V10", "F0", "Q0"]),
        ("predicted_class", "N", ["N13", "S0", "V0", "F0", "Q0"]),
        ("patient", "p1", [f"{MARKUP}0", f"{FORMULA}0", "p110"]),
        ("error", "misclassified", ["correct0", "misclassified3"]),
    ):
        page.select_option("#colour", facet)
        pictures.add(beats.canvas())
        page.select_option(f"#filter-{facet}", value)
        pictures.add(beats.canvas())
        expect(page.locator("#legend button")).to_have_text(legend)
        page.click("#show-all")
    assert len(pictures) == 8
    page.locator("#legend button").first.click()
    expect(page.locator("#save-shown")).to_contain_text("27 beats")
    expect(page.locator("#next-error")).to_be_disabled()


def test_errors_are_stepped_through_beside_their_neighbours(beats):
    page = beats.open()
    vectors = beats.mapped.images.reshape(COUNT, -1)
    for place, error in enumerate([4, 11, 20], 1):
        nearest = np.linalg.norm(vectors - vectors[error], axis=1).argsort()[1:7]
        expect(page.locator("#error-place")).to_have_text(f"{place} of 3 errors")
        expect(page.locator(".slot h2")).to_have_text([f"#{error}", f"#{nearest[0]}"])
        buttons = page.locator("#neighbours button")
        assert buttons.evaluate_all("all => all.map(b => +b.value)") == nearest.tolist()
        buttons.nth(3).click()
        expect(beats.title("b")).to_have_text(f"#{nearest[3]}")
        page.click("#next-error")
    page.click("#previous-error")
    expect(beats.title("a")).to_have_text("#20")
    page.select_option("#filter-true_class", "V")
    for key, error in (("n", "#11"), ("p", "#20")):
        page.keyboard.press(key)
        expect(beats.title("a")).to_have_text(error)


def test_the_level_sweeps_waveform_barcode_and_betti_curves_together(beats):
    page = beats.open("a=3&b=1")
    card = page.locator("#slot-a")
    for level in (0, 30, 61, 99):
        page.locator("#level").fill(str(level))
        below, above = (
            label(side)[1] for side in (SIGNALS[3] <= level / 99, SIGNALS[3] >= level / 99)
        )
        expect(card).to_contain_text(f"{below} at this level")
        expect(card).to_contain_text(f"{below} below{above} above")
        expect(card.locator(".bar:not(.dormant)")).to_have_count(below)
    bars = beats.mapped.topology.diagrams[3]
    expect(card.locator(".pair")).to_have_count(len(bars) + 1)
    assert (
        card.locator(".delay .cycle").count()
        == np.diff(beats.mapped.topology.arrays["loopStarts"])[3]
        > 0
    )
    page.locator("#persistence").fill("0.5")
    expect(card.locator(".pair")).to_have_count(len(bars[np.ptp(bars, axis=1) >= 0.5]) + 1)
    page.click("#sweep")
    expect(page.locator("#level")).to_have_value(re.compile(r"^([3-9]|[1-8]\d)$"))
    page.click("#sweep")
    expect(page.locator("#sweep")).to_have_attribute("aria-pressed", "false")


def test_cycles_are_drawn_filtered_and_lit(digits):
    page = digits.open("a=0&b=1")
    cycles = page.locator("#slot-a figure").first.locator(".cycle")
    small, large = (cycle.bounding_box() for cycle in cycles.all())
    assert small["x"] > large["x"] + large["width"]
    assert large["width"] / small["width"] == pytest.approx(3, rel=0.3)
    page.locator("#slot-a .bar").last.hover()
    expect(page.locator("#slot-a .bar title")).to_contain_text("Born at 0.")
    expect(cycles.last).to_have_class(re.compile("lit"))
    expect(cycles.first).not_to_have_class(re.compile("lit"))
    page.locator("#persistence").fill("0.3")
    expect(cycles).to_have_count(1)
    expect(page.locator("#slot-b .cycle")).to_have_count(0)


def test_the_difference_range_fades_other_pixels_and_their_cycles(digits):
    page = digits.open("a=0&b=1")
    images = digits.mapped.images.reshape(len(IMAGES), -1)
    pixels = page.locator("#slot-a .pixel")
    expect(pixels.nth(images[0].argmax())).to_have_attribute("fill", "rgb(178,24,43)")
    expect(pixels.nth(images[0].argmin())).to_have_attribute("fill", "rgb(33,102,172)")
    gaps = np.abs(images[0] - images[1])
    heights = page.locator(".gap").evaluate_all("all => all.map(dot => dot.cy.baseVal.value)")
    np.testing.assert_allclose(
        (152 - np.array(heights)) / 146, -np.sort(-gaps) / gaps.max(), atol=1e-3
    )

    def faded(locator):
        return locator.evaluate_all("all => all.map(e => getComputedStyle(e).opacity === '0.1')")

    # Both have the small ring, so the large one is what sets them apart.
    cycles = page.locator("#slot-a figure").first.locator(".cycle")
    for low, high, expected in ((50, 100, [True, False]), (0, 20, [False, False])):
        page.locator("#low").fill(str(low))
        page.locator("#high").fill(str(high))
        percents = 100 * gaps / gaps.max()
        assert faded(pixels) == ((percents < low) | (percents > high)).tolist()
        assert faded(cycles) == expected
    page.locator("#low").fill("40")
    expect(page.locator("#high")).to_have_value("40")


def test_picking_again_goes_through_a_pile_of_equal_points(digits):
    page = digits.open("a=3&b=0")
    for expected in ("#4", "#5", "#3"):
        page.mouse.click(*digits.pin("a"))
        expect(digits.title("a")).to_have_text(expected)
    expect(page.locator("#tooltip")).to_contain_text("2 more here")


def test_a_selection_is_kept_in_the_address_and_saved_as_csv(beats):
    page = beats.open("a=0&b=1")
    spots, box = beats.spots("mds"), page.locator("#map").bounding_box()
    middle = np.median(spots[:, 0])
    page.keyboard.down("Shift")
    page.mouse.move(box["x"] + 3, box["y"] + 3)
    page.mouse.down()
    page.mouse.move(middle, box["y"] + box["height"] - 3)
    page.mouse.up()
    page.keyboard.up("Shift")
    page.select_option("#filter-true_class", "S")
    page.get_by_label("Isomap").check()
    page.locator("#level").fill("70")
    page.click("#zoom-in")
    page.click("#copy-link")
    expect(page.locator("#toast")).to_contain_text("ink")
    link = urlsplit(page.evaluate("location.href")).fragment
    assert dict(parse_qsl(link)).keys() == {
        "a",
        "b",
        "embedding",
        "level",
        "view",
        "region",
        "true_class",
    }

    before = beats.canvas(), page.inner_html("#slots")
    beats.open(link)
    assert (beats.canvas(), page.inner_html("#slots")) == before
    table = pd.read_csv(beats.saved("#save-shown"))
    assert (
        table["index"].tolist() == np.flatnonzero((spots[:, 0] < middle) & (TRUTH == "S")).tolist()
    )
    assert len(table)
    places = beats.mapped.places["mds"][table["index"]]
    np.testing.assert_allclose(table[["mds_x", "mds_y"]], places, rtol=1e-4)


def test_markup_and_formulas_stay_text(beats):
    page = beats.open("a=12&b=25&colour=patient")
    page.mouse.move(*beats.pin("a"))
    for part in ("h1", ".warning", "footer", "#legend", "#slot-a .chips", "#tooltip"):
        expect(page.locator(part)).to_contain_text(MARKUP)
    assert not page.locator("img").count()
    with beats.saved("#save-pair").open(encoding="utf-8-sig", newline="") as file:
        rows = [(row["slot"], row["name"], row["patient"]) for row in csv.DictReader(file)]
    assert rows == [("A", "#12", MARKUP), ("B", "#25", f"'{FORMULA}")]


def test_a_damaged_link_opens_the_page_as_it_starts(beats):
    page = beats.open("a=99&b=-1&level=x&embedding=umap&view=1,2&region=mds,1&patient=nobody")
    expect(beats.title("a")).to_have_text("#4")
    expect(page.locator("#save-shown")).to_contain_text("30 beats")


def test_the_guide_points_at_each_part_in_turn(digits):
    page = digits.open()
    page.click("#open-guide")
    for part in ("map-card", "sweep-card", "slots", "slots", "difference-card"):
        expect(page.locator(".explained")).to_have_id(part)
        expect(page.locator("#guide section:visible")).to_have_count(1)
        page.keyboard.press("Enter")
    expect(page.locator("#guide")).to_be_hidden()
    for closing in (lambda: page.keyboard.press("Escape"), page.locator("#guide-close").click):
        for button in ("open-guide", "guide-next", "guide-back"):
            page.click(f"#{button}")
        expect(page.locator("#guide-place")).to_have_text("1 of 5")
        closing()
        expect(page.locator(".explained")).to_have_count(0)


def test_flat_unlabelled_signals_make_a_sound_page(page, files):
    Reader(page, *files["signal"]).open()
    expect(page.locator("#verdict")).to_contain_text("the same")
    assert "NaN" not in page.inner_html("main")
