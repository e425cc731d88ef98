"""Use the notebooks in JupyterLab as a reader does. Screenshots go to results/runs/browser."""

from pathlib import Path

import nbformat
import numpy as np
import pytest
from playwright.sync_api import expect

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
    shown = [index for index, cell in enumerate(cells) if "nbval-skip" in cell.metadata.get("tags", ())]
    return [index for index in shown if "Outliner" not in cells[index].source]  # That has its own file.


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
        if widget.get_by_role("button", name="Lesion").count():  # That has its own file.
            continue
        if widget.locator("canvas").count():
            click_six_points(widget)
        elif not widget.get_by_role("button", name="Start or resume").count():  # That has its own file.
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


@pytest.mark.parametrize("name", ["00_start_here"])
def test_run_all_shows_no_solution_and_checks_an_answer(notebook, book, name):
    stock = catalogue.book()[name].read_bytes()
    run_all = "jupyterapp.commands.execute('notebook:run-all-cells').then(() => true)"
    notebook.page.evaluate(
        """() => {
            const needsOthers = cell => cell.sharedModel.source.startsWith("restored = ");
            panel.content.activeCellIndex = [...panel.model.cells].findIndex(needsOthers);
            return jupyterapp.commands.execute("notebook:run-cell").then(() => true);
        }"""
    )
    expect(notebook.get_by_text("Have the cells above this one run?")).to_be_visible()
    notebook.page.evaluate(run_all)
    expect(notebook.get_by_text("Put your answer in the cell above")).to_have_count(2)
    printed = notebook.locator("details.solution pre").last
    expect(printed).to_contain_text("clicks alone: Dice")
    expect(printed).to_be_hidden()
    assert "book.solution" not in notebook.inner_text() and "book.check" not in notebook.inner_text()

    notebook.locator("details.solution summary").last.click()
    expect(printed).to_be_visible()
    dice = printed.inner_text().split()[3]
    notebook.page.evaluate(
        """dice => {
            for (const [name, value] of [["answer_1", "100"], ["answer_2", dice]])
                [...panel.model.cells].find(cell => cell.sharedModel.source.startsWith(name))
                    .sharedModel.setSource(`${name} = ${value}`);
        }""",
        dice,
    )
    notebook.page.evaluate(run_all)
    expect(notebook.get_by_text("Not yet: that is too high.")).to_be_visible()
    expect(notebook.get_by_text("Right.", exact=True)).to_be_visible()
    expect(printed).to_be_hidden()

    notebook.page.evaluate("panel.context.save().then(() => true)")
    assert "answer_1 = 100" in (book / f"{name}.ipynb").read_text(encoding="utf-8")
    assert catalogue.book()[name].read_bytes() == stock


def test_the_lab_starts_at_the_first_notebook(server, browser):
    answer = browser.request.get(f"{server['url']}?token={server['token']}", max_redirects=0)
    assert "/lab/tree/00_start_here.ipynb" in answer.headers["location"]


@pytest.mark.parametrize("name", ["03_deconvolution"])
def test_a_kernel_starts_with_its_own_chapters_modules_and_one_thread(notebook, name):
    ask = """async expression => {
        const request = { code: "", user_expressions: { answer: expression } };
        const reply = await panel.sessionContext.session.kernel.requestExecute(request).done;
        return reply.content.user_expressions.answer.data["text/plain"];
    }"""
    loaded = "[each in __import__('sys').modules for each in ('uslab.restoration', 'uslab.classification')]"
    assert notebook.page.evaluate(ask, loaded) == "[True, False]"
    assert notebook.page.evaluate(ask, "__import__('os').environ['MKL_NUM_THREADS']") == "'1'"
