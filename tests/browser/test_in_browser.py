"""Use every widget and the report as a reader does. Screenshots go to results/runs/browser."""

import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

from uslab.observers.answers import AnswerFile
from uslab.workbook import catalogue

SCREENSHOTS = Path(__file__).parents[2] / "results" / "runs" / "browser"
RUN_UP_TO = """async last => {
    panel.content.activeCellIndex = last + 1;
    await jupyterapp.commands.execute("notebook:run-all-above");
    return panel.model.toJSON().cells.flatMap(cell => cell.outputs ?? []).filter(output => output.ename);
}"""
COUNT_PIXELS = """canvas => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    let dark = 0, coloured = 0;
    for (let i = 0; i < data.length; i += 4) {
        dark += data[i + 3] > 0 && data[i] < 128;
        coloured += Math.abs(data[i] - data[i + 2]) > 100;
    }
    return { dark, coloured };
}"""


def widget_cells(path):
    cells = nbformat.read(path, 4).cells
    return [index for index, cell in enumerate(cells) if "nbval-skip" in cell.metadata.get("tags", ())]


@pytest.fixture
def notebook(lab, name):
    """The notebook `name`, open with its kernel ready. Scripts know it as ``panel``."""
    lab.evaluate(
        "async path => { window.panel = await jupyterapp.commands.execute('docmanager:open', { path }); }",
        f"{name}.ipynb",
    )
    lab.wait_for_function("panel.context.isReady && panel.sessionContext.kernelDisplayStatus === 'idle'")
    yield lab.locator(".jp-Notebook")
    lab.screenshot(path=SCREENSHOTS / f"{name}.png")
    lab.evaluate("panel.sessionContext.shutdown().then(() => panel.dispose())")


@pytest.mark.parametrize("name", [name for name, path in catalogue.book().items() if widget_cells(path)])
def test_widgets_answer(notebook, book, name):
    indices = widget_cells(book / f"{name}.ipynb")
    errors = notebook.page.wait_for_function(RUN_UP_TO, arg=indices[-1]).json_value()
    if [error["ename"] for error in errors] == ["DataMissing"]:
        pytest.skip("the public data has not been fetched")
    assert not errors
    for index in indices:
        widget = notebook.locator(".jp-Cell").nth(index).locator(".widget-vbox").first
        expect(widget.locator("canvas, img").first).to_be_attached()
        if widget.locator("canvas").count():
            click_six_points(widget)
        elif widget.get_by_role("button", name="Start or resume").count():
            answer_trials(widget, book)
        else:
            move_a_control(widget)
        widget.screenshot(path=SCREENSHOTS / f"{name}-cell-{index}.png")


def move_a_control(widget):
    picture = widget.locator("img")
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    before = picture.get_attribute("src")  # The kernel sends a new picture only if its bytes differ.
    place = place_in(widget, picture)
    if widget.get_by_role("slider").count():
        track = widget.locator(".noUi-target").first
        box, handle = track.bounding_box(), track.get_by_role("slider").bounding_box()
        far_side = 0.1 if handle["x"] > box["x"] + box["width"] / 2 else 0.9
        track.click(position={"x": far_side * box["width"], "y": box["height"] / 2})
    else:
        widget.get_by_role("checkbox").first.click()
    expect(picture).not_to_have_attribute("src", before)
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    expect(widget).not_to_contain_text("Computing")
    assert place_in(widget, picture) == pytest.approx(place, abs=1)


def place_in(widget, picture):
    outer, inner = widget.bounding_box(), picture.bounding_box()
    return inner["y"] - outer["y"], inner["width"], inner["height"]


def click_six_points(widget):
    """Five on a ring about the middle of the picture and one inside it, wherever the heart may be."""
    canvas, wait = widget.locator("canvas").first.element_handle(), widget.page.wait_for_function
    wait(f"canvas => canvas.width && ({COUNT_PIXELS})(canvas).dark > 1000", arg=canvas, polling=100)
    assert canvas.evaluate(COUNT_PIXELS)["coloured"] == 0
    box = canvas.bounding_box()
    ring = box["height"] * np.append(0.16 * np.exp(2j * np.pi * np.arange(5) / 5), 0.11)
    for count, point in enumerate(ring + complex(0.5 * box["width"], 0.46 * box["height"]), 1):
        expect(widget).to_contain_text(f"Click {count} of 6")
        before = canvas.evaluate("canvas => canvas.toDataURL()")
        widget.locator("canvas").last.click(position={"x": point.real, "y": point.imag})
        wait("([canvas, before]) => canvas.toDataURL() !== before", arg=[canvas, before], polling=100)
    expect(widget).to_contain_text("Dice")
    wait(f"canvas => ({COUNT_PIXELS})(canvas).coloured > 300", arg=canvas, polling=100)


def answer_trials(widget, book):
    widget.get_by_label("Name or code").fill("scripted")
    widget.get_by_role("button", name="Start or resume").click()
    expect(widget).to_contain_text("to go")
    remaining = int(re.search(r"(\d+) to go", widget.inner_text())[1])
    for done, side in enumerate(["Left", "Right", "f", "j"], 1):
        before = widget.locator("img").first.get_attribute("src")
        if len(side) > 1:
            widget.get_by_role("button", name=side).click()
        else:
            widget.get_by_placeholder("type F for left").press(side)
        expect(widget).to_contain_text(f"{remaining - done} to go")
        expect(widget.locator("img").first).not_to_have_attribute("src", before)
    (saved,) = book.glob("2afc_scripted_*.csv")
    assert [row["chosen_side"] for row in AnswerFile(saved).rows] == ["left", "right"] * 2


def test_the_report_has_no_broken_link_or_image(browser, tmp_path):
    request = ["reproduce", "00", "02", "--profile", "quick", "--out", tmp_path]
    subprocess.run([sys.executable, "-m", "uslab", *request], check=True)
    targets = {path.as_uri() for path in tmp_path.rglob("*") if path.is_file()}
    links, page = set(), browser.new_page()
    for path in tmp_path.rglob("*.html"):
        page.goto(path.as_uri())
        page.locator("img").evaluate_all("all => all.forEach(image => image.loading = 'eager')")
        page.wait_for_function("[...document.images].every(image => image.complete)")
        assert page.locator("img").evaluate_all("all => all.length && all.every(image => image.naturalWidth)")
        page.screenshot(path=SCREENSHOTS / f"report-{path.stem}.png", full_page=True)
        links.update(page.locator("a[href]").evaluate_all("all => all.map(link => link.href)"))
        ids = page.locator("[id]").evaluate_all("all => all.map(element => element.id)")
        targets.update(f"{path.as_uri()}#{name}" for name in ids)
    page.close()
    local = {unquote(link) for link in links if link.startswith("file:")}
    assert any("#cell-id=" in link for link in local)
    broken = sorted(local - set(map(unquote, targets)))
    assert not broken
