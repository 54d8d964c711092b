"""The HTML page, as a real browser lays it out."""

import re
import shutil

import pytest
from playwright.sync_api import sync_playwright

import kopt
from support import EXAMPLES


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def hang(tmp_path_factory):
    """The GEMM with a producer that rounds its steps down, in a file with an awkward name."""
    folder = tmp_path_factory.mktemp("page")
    text = (EXAMPLES / "gemm.mlir").read_text()
    loop = "        scf.for %step = %c0 to %steps step %c1 : i32 {\n"
    fewer = "        %fewer = arith.divui %k, %c64 : i32 // <b>floor</b>\n"
    source = folder / "<i>gemm.mlir"
    source.write_text(text.replace(loop, fewer + loop.replace("%steps", "%fewer")))
    kopt.check(source, html=folder / "invented.html")
    kopt.check(source, html=folder / "given.html", grid=2, args={"m": 256, "n": 256, "k": 4104})
    return folder


def open_page(browser, path, width=1200):
    page = browser.new_page(viewport={"width": width, "height": 900})
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    assert len(requests) == 1
    return page


def top_of(page, selector):
    return page.locator(selector).first.bounding_box()["y"]


def test_the_hang_comes_first_with_its_counts(browser, hang):
    page = open_page(browser, hang / "given.html")
    assert page.locator("h1").inner_text().startswith("kopt: failed")
    assert page.locator(".counts").inner_text() == "64 commits, 65 waits"
    assert top_of(page, ".counts") < top_of(page, ".warps") < 500
    assert top_of(page, ".timeline") < top_of(page, ".figures")
    assert "--arg k=4104" in page.locator(".command").inner_text()


def test_it_says_who_waits_for_whom(browser, hang):
    page = open_page(browser, hang / "given.html")
    (cause,) = page.locator(".warps .cause").all_inner_texts()
    assert re.search(r"'consumer'.*stuck.*'tiles.full'.*'producer'.*kopt.ring.wait", cause, re.S)
    assert "0 of 1" in page.locator(".barriers").first.inner_text()
    assert "kopt.ring.commit" in page.locator(".finding").first.inner_text()
    assert page.locator(".mark.fault").count() == 1


def test_it_gives_the_nearest_launch_without_the_fault(browser, hang):
    page = open_page(browser, hang / "invented.html")
    assert "conditional" in page.locator("h1").inner_text()
    assert "hangs if k is not a multiple of 64" in page.locator("h2").first.inner_text()
    assert re.search(r"the nearest launch without it\s+grid 2, .*k=", page.inner_text(".witness"))


def test_the_timeline_opens_at_the_fault_and_zooms(browser, hang):
    page = open_page(browser, hang / "given.html")
    window, fault = (page.locator(s).first.bounding_box() for s in (".scroll", ".mark.fault rect"))
    assert window["x"] < fault["x"] < window["x"] + window["width"]
    assert "the steps before are left out" in page.inner_text("body")
    assert min(page.locator(".arrow").count(), page.locator(".step").count()) > 5
    drawing = page.locator(".scroll > svg")
    assert drawing.bounding_box()["width"] > 2 * window["width"]
    page.get_by_text("all steps").click()
    assert drawing.bounding_box()["width"] == pytest.approx(window["width"], abs=1)


@pytest.mark.parametrize("width", [700, 1200])
def test_nothing_overflows_and_names_stay_text(browser, hang, width):
    page = open_page(browser, hang / "given.html", width)
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.locator("script, i:not(.swatch)").count() == 0
    assert "<i>gemm.mlir" in page.inner_text("body")
