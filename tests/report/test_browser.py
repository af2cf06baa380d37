"""The page, as a browser shows it."""

import re
import shutil
from contextlib import contextmanager
from decimal import Decimal

import numpy as np
import pandas as pd
import pypdfium2
import pytest
from playwright.sync_api import sync_playwright

import lofty
from lofty.aero.cases import get_case
from lofty.report import explorer
from lofty.report.page import write_report
from lofty.workflows.study import write_study_report

pytestmark = pytest.mark.filterwarnings("ignore::lofty.ExtrapolationWarning")
TYPE_IN = """(point) => point.forEach((value, at) =>
    Object.assign(document.getElementById(`input-${at}`), { value }).dispatchEvent(new Event("change")))"""


@pytest.fixture(scope="module")
def opened():
    """Opens a page, and afterwards checks that it made no request and logged nothing."""
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed")

    @contextmanager
    def open_page(path, **options):
        page, events = browser.new_page(**options), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(str(what)))
        page.on("request", lambda request: events.append(request.url))
        page.goto(path.as_uri())
        yield page
        page.close()
        assert events == [path.as_uri()]

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield open_page


@pytest.fixture(scope="module")
def airfoil(shipped, tmp_path_factory):
    """A model of the demo's size, and its page."""
    model, path = shipped("airfoil"), tmp_path_factory.mktemp("page") / "report.html"
    write_report(model, path, test=get_case("airfoil").test)
    return model, path


def point_of(page, model):
    return np.array([[float(page.input_value(f"#input-{at}")) for at in range(len(model.inputs))]])


def texts(page, model):
    """Rows of the values, the lower ends and the upper ends."""
    lines = (
        f"{page.inner_text(f'#output-{at}')} to {page.inner_text(f'#interval-{at}')}"
        for at in range(len(model.outputs))
    )
    return np.array([line.split(" to ") for line in lines]).T


def readings(page, model):
    return texts(page, model).astype(float)


def assert_shows_what_python_gives(page, model):
    """To the digits shown, of which the interval has at least two."""
    shown = texts(page, model)
    unit = np.vectorize(lambda text: 10.0 ** Decimal(text).as_tuple().exponent)(shown)
    exact = np.vstack(model.predict_with_interval(point_of(page, model)))
    assert (abs(shown.astype(float) - exact) <= 0.55 * unit).all(), (shown, exact)
    assert ((unit <= (exact[2] - exact[1]) / 19) | (exact[2] - exact[1] < 1e-9)).all()


@contextmanager
def redrawn(page):
    page.evaluate(
        "void (window.drawing = new Promise((done) => document.addEventListener('lofty:move', done)))"
    )
    yield
    page.evaluate("window.drawing.then(() => 0)")


def test_a_slider_moves_the_values_and_the_charts(opened, airfoil):
    model, path = airfoil
    assert path.stat().st_size < 3e6
    with opened(path) as page:
        page.wait_for_selector("#polar .here")
        start, charts = point_of(page, model), ["#slice-0-1", "#contour", "#polar"]
        before = [page.inner_html(chart) for chart in charts]
        with redrawn(page):
            page.locator("#slider-0").click(position={"x": 30, "y": 10})
        assert point_of(page, model)[0, 0] < -0.025
        assert_shows_what_python_gives(page, model)
        assert all(page.inner_html(chart) != old for chart, old in zip(charts, before, strict=True))
        assert page.locator("#contour .run").count() == 15

        # The line and the band of a slice are Python's, but for the scale of the axis.
        x = np.repeat(point_of(page, model), 49, axis=0)
        x[:, 1] = np.linspace(-0.05, 0.05, 49)
        lower, upper = model.interval(x)
        values = np.concatenate([model.predict(x), lower, upper[::-1]])[:, 0]
        paths = "".join(
            page.get_attribute(f"#slice-0-1 {kind}", "d") for kind in (".line.expensive", ".band")
        )
        heights = np.array(re.findall(r" ([-\d.]+)", paths), dtype=float)
        np.testing.assert_allclose(np.polyval(np.polyfit(values, heights, 1), values), heights, atol=0.1)

        page.click("#explorer-reset")
        np.testing.assert_array_equal(point_of(page, model), start)


def declared():
    """A symmetry, a choice, a limit that runs reach, and an input that only one choice has."""

    def runs(count, bias):
        beta, cant = np.random.default_rng(count).uniform([-10, 0], [15, 90], (count, 2)).T
        winglet = np.arange(count) % 2
        return pd.DataFrame(
            {
                "beta": beta,
                "tip": np.array(["plain", "winglet"])[winglet],
                "cant": np.where(winglet, cant, np.nan),
                "CY": (1 + bias + 0.005 * cant * winglet) * np.sin(0.06 * beta),
                "eta": np.minimum(1.05 - (0.003 + 0.001 * bias) * beta**2 - 0.1 * winglet, 1),
            }
        )

    bounds = {"beta": (-10, 15), "tip": {"choices": ["plain", "winglet"]}}
    bounds["cant"] = {"bounds": (0, 90), "when": "tip == 'winglet'"}
    known = {"symmetry": {"inputs": ["beta"], "odd": ["CY"]}, "limits": {"eta": (0, 1)}}
    return lofty.fit(runs(50, 0.3), runs(14, 0), bounds=bounds, outputs=["CY", "eta"], **known)


@pytest.mark.parametrize("name", ["airfoil", "stall", "declared"])
def test_the_page_gives_the_models_own_intervals(opened, shipped, name, tmp_path):
    model = declared() if name == "declared" else shipped(name)
    # With a history, the report needs no fits to fewer runs.
    history = pd.DataFrame({"runs": [len(model.data.levels[-1])], **model.errors()})
    write_report(model, tmp_path / "report.html", history=history)
    space = model.data.space
    with opened(tmp_path / "report.html") as page:
        assert_shows_what_python_gives(page, model)
        for point in space.from_unit(np.random.default_rng(5).random((8, len(space)))):
            page.evaluate(TYPE_IN, point.tolist())
            np.testing.assert_array_equal(point_of(page, model)[0], point)
            assert_shows_what_python_gives(page, model)


def test_a_run_lies_on_a_slice_whatever_its_inactive_input_is(opened, tmp_path):
    bounds = {"alpha": (0, 1), "tip": {"choices": ["plain", "winglet"]}}
    bounds["cant"] = {"bounds": (0, 1), "when": "tip == 'winglet'"}
    alpha, cant = np.random.default_rng(0).random((2, 12))
    runs = pd.DataFrame({"alpha": alpha, "tip": ["plain", "winglet"] * 6, "cant": cant, "CT": alpha})
    write_report(lofty.fit(runs, bounds=bounds, outputs="CT", method="hk"), tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        with redrawn(page):
            page.evaluate(TYPE_IN, [0.5, 0, 0.9])
        assert page.locator("#slice-0-0 .dot.expensive").count() == 6
        assert page.get_by_text("Only when tip == 'winglet'", exact=True).is_visible()


def test_the_keyboard_and_a_phone_are_enough(opened, airfoil):
    model, path = airfoil
    with opened(path, viewport={"width": 340, "height": 700}) as page:
        for key in ["Tab", *"0.01", "Tab", "ArrowRight", "Tab", "Tab", "End"]:
            page.keyboard.press(key)
        assert point_of(page, model)[0, :2].tolist() == [0.0108, 0.05]
        assert_shows_what_python_gives(page, model)
        page.wait_for_selector("#polar .here")
        assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_the_answers_need_no_script(opened, airfoil):
    with opened(airfoil[1], java_script_enabled=False) as page:
        assert page.get_by_text("How accurate is it?").first.is_visible()
        assert page.get_by_alt_text("CD: Along u1").is_visible()
        assert not page.locator("#slider-0").is_visible()


def test_a_model_that_is_too_large_gets_fixed_slices(opened, airfoil, tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "_MOST_BYTES", 100_000)
    write_report(airfoil[0], tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        assert not page.locator("#explorer").count()
        assert page.get_by_text("too large to run in a page").is_visible()
        assert page.get_by_alt_text("CD: Along u1").is_visible()


def test_choices_stops_log_scales_and_names_that_look_like_markup(opened, tmp_path):
    shape, drag, odd = "</script><img src=x onerror=alert(1)>", "<!--<script>", "<b>E387</b>"
    bounds = {shape: {"choices": [odd, "S1223"]}, "blades": {"values": [2, 3, 5]}, "Re": (1e4, 1e7, "log")}
    rng = np.random.default_rng(0)
    runs = pd.DataFrame(
        {shape: [odd, "S1223"] * 9, "blades": [2, 3, 5] * 6, "Re": 10 ** rng.uniform(4, 7, 18)}
    )
    runs[drag] = (1 + (runs[shape] == odd)) * runs["blades"] / runs["Re"] ** 0.5
    model = lofty.fit(runs, bounds=bounds, outputs=[drag])
    write_report(model, tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page, redrawn(page):
        page.select_option("#input-0", label=odd)
        page.fill("#input-1", "4.2")
        page.locator("#slider-2").fill("5")
        assert point_of(page, model).tolist() == [[0, 5, 1e5]]
        assert_shows_what_python_gives(page, model)
        page.wait_for_selector("#contour .here")
        assert f"{drag} (log)" in page.text_content("#slice-0-2")


@pytest.fixture(scope="module")
def tunnel(tmp_path_factory):
    """Six outputs, one of them a pressure that is known closely; six long choices; and a wide table."""
    sections = [f"NACA {digits}" for digits in ("0012", "0015", "2412", "2415", "4412", "23012 with a slat")]
    bounds = {"gap": (-0.02, 0.02), "rpm": (0, 3000), "section": {"choices": sections}}
    bounds |= {f"thickness at station {at}": (1, 2) for at in range(4)}
    rng = np.random.default_rng(0)
    x = rng.random((30, 7))
    runs = pd.DataFrame(x + 1, columns=list(bounds))
    runs = runs.assign(gap=0.04 * x[:, 0] - 0.02, rpm=3000 * x[:, 1], section=sections * 5)
    outputs = {"pressure": 101325 + 3 * x[:, 0] + 0.02 * rng.normal(size=30)}
    outputs |= {name: np.sin(at + 2 * x[:, at % 2]) for at, name in enumerate(["CL", "CD", "Cm", "CY", "Cn"])}
    model = lofty.fit(runs.assign(**outputs), bounds=bounds, outputs=list(outputs), method="hk")
    write_report(model, path := tmp_path_factory.mktemp("page") / "report.html")
    return model, path


IS_ON_TOP = """(control) => {
    control.scrollIntoView({ block: "nearest" });
    const { x, y, width, height } = control.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === control;
}"""
OVERLAPS = """(marks) => marks.slice(1).some((mark, at) => {
    const [a, b] = [marks[at], mark].map((each) => each.getBoundingClientRect());
    return mark.hasAttribute("transform") ? b.right - a.right < 13 : b.left < a.right;
})"""


@pytest.mark.parametrize("height", [560, 844])
def test_a_phone_reaches_every_control_of_six_outputs(opened, tunnel, height):
    with opened(tunnel[1], viewport={"width": 390, "height": height}) as page:
        page.wait_for_selector("#polar .here")
        controls = page.locator("#explorer :is(input, select, button, output)").all()
        assert len(controls) == 13 + 6 + 1 + 6
        assert all(control.evaluate(IS_ON_TOP) for control in controls)
        assert page.evaluate("document.documentElement.scrollWidth") == 390


@pytest.mark.parametrize("width", [390, 1280])
def test_the_labels_of_choices_can_be_told_apart(opened, tunnel, width):
    with opened(tunnel[1], viewport={"width": width, "height": 800}) as page:
        page.wait_for_selector("#polar .here")
        marks = page.locator("#slice-0-2 .mark")
        assert marks.all_text_contents()[:2] == ["NACA 0012", "NACA 0015"]
        assert len(set(marks.all_text_contents())) == 6
        assert not marks.evaluate_all(OVERLAPS)


def test_the_digits_follow_the_interval(opened, tunnel):
    model, path = tunnel
    with opened(path) as page:
        assert_shows_what_python_gives(page, model)
        assert re.fullmatch(r"10132\d\.\d{2,4}", page.inner_text("#output-0"))
        listed = page.locator("table").last.locator("td:nth-child(8)").all_inner_texts()
        np.testing.assert_allclose(np.array(listed, dtype=float), model.data.levels[-1].y[:, 0], atol=0.05)


def test_a_typed_number_is_what_was_meant_or_is_refused(opened, tunnel):
    cases = [
        (0, "−0.01", -0.01, ""),
        (0, "-0,015", -0.015, ""),
        (0, "1e-2", 0.01, ""),
        (3, "1,5", 1.5, ""),
        (3, "1,250", 1.25, ""),
        (1, "2 500", 2500, ""),
        (1, "1,250.5", 1250.5, ""),
        (1, "1.250,5", 1250.5, ""),
        (1, "2,500", 1250.5, "could be 2.5 or 2500"),
        (1, "1,2,3", 1250.5, "not a number"),
        (1, "0x10", 1250.5, "not a number"),
        (1, "4000", 3000, "The range is 0 to 3000"),
    ]
    with opened(tunnel[1]) as page:
        for at, text, value, remark in cases:
            page.fill(f"#input-{at}", text)
            page.keyboard.press("Enter")
            assert float(page.input_value(f"#input-{at}")) == value, text
            said = page.inner_text(f"#remark-{at}")
            assert remark in said and bool(remark) == bool(said)
        page.press("#input-0", "ArrowUp")
        page.press("#input-1", "ArrowDown")
        assert point_of(page, tunnel[0])[0, :2].tolist() == [0.0104, 2970]


def printed(page):
    """The words that lie wholly on the paper."""
    sheets = pypdfium2.PdfDocument(page.pdf(format="A4"))
    return " ".join(sheet.get_textpage().get_text_bounded() for sheet in sheets).split()


def test_printing_keeps_every_column(opened, tunnel):
    with opened(tunnel[1]) as page:
        page.wait_for_selector("#polar .here")
        cells = " ".join(page.locator("td, output").all_inner_texts()).split()
        assert len(cells) > 30 * 13
        assert set(cells) <= set(printed(page))


def wing(point):
    alpha, camber = point["alpha"], point["camber"]
    return {"CL": 0.1 * (alpha + camber), "CD": 0.01 + 1e-4 * (alpha**2 + 3 * camber**2)}


@pytest.mark.parametrize("goal", [{"maximize": "CL / CD"}, {"maximize": ["CL / CD", "CL"]}])
def test_a_search_shows_its_objectives_and_leads_to_its_best_run(opened, goal, tmp_path):
    study = lofty.Study({"alpha": (0, 10), "camber": (0, 4)}, ["CL", "CD"], method="hk", **goal)
    points = pd.DataFrame(np.random.default_rng(0).random((12, 2)) * [10, 4], columns=["alpha", "camber"])
    study.tell(points.assign(**wing(points)))
    write_study_report(study, tmp_path / "report.html")
    best = study.best().iloc[0]
    with opened(tmp_path / "report.html") as page:
        assert "The runs serve the goal" in page.inner_text(".answers >> nth=0")
        assert "CL / CD" in page.locator("th").all_inner_texts()
        assert f"{best.CL / best.CD:.6g}" in printed(page)
        page.click("text=Go to this run >> nth=0")
        assert point_of(page, study.model).tolist() == [[best.alpha, best.camber]]


CURVE = """(kind) => [...document.querySelectorAll(`#field-0 .line.${kind}`)].map(
    (line) => line.getAttribute("d").slice(1).split("L").map((pair) => Number(pair.split(" ")[1])))"""


@pytest.mark.parametrize("on_lines", [True, False])
def test_the_sliders_move_a_field(opened, tmp_path, on_lines):
    rng = np.random.default_rng(0)
    x, chord = rng.random((20, 2)), np.linspace(0.05, 1, 12)
    coords = np.c_[np.tile(chord, 2), np.repeat([-1, 1], 12)] if on_lines else rng.random((24, 2))
    cp = -x[:, :1] * coords[:, 1] * (1 - coords[:, 0]) - x[:, 1:] * coords[:, 0]
    levels = (x, {"Cp": lofty.Field(0.9 * cp, coords)}), (x[:7], {"Cp": lofty.Field(cp[:7], coords)})
    model = lofty.fit(*levels, bounds={"a": (0, 1), "b": (0, 1)}, method="hk")
    write_report(model, path := tmp_path / "report.html")
    with opened(path) as page:
        assert page.locator("img[alt$='held-out run']").count() == 3
        assert page.locator(".answer").count() == 3
        assert "The evidence" not in page.inner_text("main")
        stated = float(page.inner_text(".answer b >> nth=0").removeprefix("± "))
        assert stated == pytest.approx(model.assess()["Cp"].rmse, rel=0.05)
        page.wait_for_selector("#field-0 .dot")
        before = page.inner_html("#field-0")
        page.evaluate(TYPE_IN, [0.8, 0.3])
        page.wait_for_function(
            "(before) => document.getElementById('field-0').innerHTML !== before", arg=before
        )
        if on_lines:
            # Pixels count downwards, so with suction on top they rise with Cp.
            drawn = np.ravel(page.evaluate(CURVE, "expensive"))
            assert np.corrcoef(drawn, model.field("Cp", [[0.8, 0.3]]).values[0])[0, 1] > 0.9999
            assert len(page.evaluate(CURVE, "cheap0")) == page.locator("#field-0 .band").count() == 2


def test_the_band_of_a_field_is_the_models_own(opened, tmp_path):
    """A shock that moves, so that the model blends all its ways; and a limit that the band reaches."""
    chord = np.linspace(0, 1, 40)

    def runs(count, bias):
        x = np.random.default_rng(count).random((count, 2))
        cp = (1 + bias) * (0.5 + x[:, 1:]) * np.tanh(40 * (chord - 0.2 - bias - 0.5 * x[:, :1]))
        return x, {"Cp": lofty.Field(np.minimum(cp, 1.2), chord)}

    model = lofty.fit(
        runs(30, 0.1), runs(9, 0), bounds={"a": (0, 1), "b": (0, 1)}, limits={"Cp": (None, 1.2)}
    )
    assert model.field_models[0].aligned
    write_report(model, tmp_path / "report.html")
    with opened(tmp_path / "report.html") as page:
        for point in np.random.default_rng(1).random((5, 2)):
            with redrawn(page):
                page.evaluate(TYPE_IN, point.tolist())
            field = model.field("Cp", [point])
            values = np.r_[field.values[0], field.lower[0], field.upper[0, ::-1]]
            paths = "".join(
                page.get_attribute(f"#field-0 {kind}", "d") for kind in (".line.expensive", ".band")
            )
            heights = np.array(re.findall(r" ([-\d.]+)", paths), dtype=float)
            # The scale of the axis comes from the line alone. A height is drawn to a tenth of a pixel.
            np.testing.assert_allclose(
                np.polyval(np.polyfit(values[:40], heights[:40], 1), values), heights, atol=0.2
            )
