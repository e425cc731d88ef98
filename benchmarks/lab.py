"""Time Run All of each notebook in JupyterLab, in Chromium, from the click to the last output.

``python benchmarks/lab.py FOLDER`` also times another checkout, such as a worktree of the last release.
"""

import os
import shutil
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from case import commit_of, save_table

CHECKOUT = Path(__file__).resolve().parents[1]
sys.path.append(str(CHECKOUT / "tests" / "browser"))
from private_lab import open_lab, serve, window  # noqa: E402

OPEN = """async path => {
    window.panel = await jupyterapp.commands.execute("docmanager:open", { path });
    await panel.sessionContext.ready;
    await panel.sessionContext.session.kernel.requestExecute({ code: "", silent: true }).done;
}"""
RUN_ALL = """async () => {
    await jupyterapp.commands.execute("notebook:run-all-cells");
    await new Promise(requestAnimationFrame);
    const outputs = panel.model.toJSON().cells.flatMap(cell => cell.outputs ?? []);
    return outputs.filter(output => output.ename).map(output => output.ename);
}"""
CLOSE = "panel.sessionContext.shutdown().then(() => panel.dispose())"
RUNS = 2  # the best counts, since the first may compile


@contextmanager
def lab_of(checkout, browser):
    """A page with a copy of that checkout's notebooks, served as its ``make lab`` would."""
    with TemporaryDirectory() as scratch:
        book = shutil.copytree(checkout / "notebooks", Path(scratch, "book"))
        has_command = (checkout / "uslab" / "workbook" / "_lab.py").exists()
        command = [sys.executable, "-m", *(["uslab", "lab"] if has_command else ["jupyterlab"]), book]
        with serve(command, book, Path(scratch), {}, PYTHONPATH=str(checkout)) as server:
            page = open_lab(server, browser)
            yield page
            page.close()


def seconds(page, name):
    """Until the notebook is open with its kernel ready, and then for Run All. None without its data."""
    page.bring_to_front()
    started = time.perf_counter()
    page.evaluate(OPEN, name)
    opened = time.perf_counter()
    errors = page.evaluate(RUN_ALL)
    finished = time.perf_counter()
    page.evaluate(CLOSE)
    if errors and errors != ["DataMissing"]:
        raise SystemExit(f"{name} raised {errors[0]}")
    return {"opening": opened - started, "Run All": None if errors else finished - opened}


def best(page, name):
    return pd.DataFrame([seconds(page, name) for _ in range(RUNS)]).min()


def main(other=None):
    checkouts = {"": CHECKOUT} | ({", other checkout": Path(other).resolve()} if other else {})
    names = sorted(path.name for path in (CHECKOUT / "notebooks").glob("*.ipynb"))
    with window() as browser, ExitStack() as stack:
        pages = {label: stack.enter_context(lab_of(each, browser)) for label, each in checkouts.items()}
        # The checkouts take turns, so that a slow spell of the machine falls on both.
        columns = {
            name[:2]: pd.concat([best(page, name).add_suffix(label) for label, page in pages.items()])
            for name in names
        }
    table = pd.DataFrame(columns).assign(Median=lambda table: table.median(axis=1))
    if other:
        table.loc["Run All, ratio"] = table.loc["Run All, other checkout"] / table.loc["Run All"]
    method = f"The quick profile on {os.cpu_count()} cores, which the browser shares; each in a new kernel."
    if other:
        method += f" The other checkout is {commit_of(other)}."
    lines = ["# Run All in JupyterLab", "", method, ""]
    lines += [f"| Seconds | {' | '.join(table)} |", "|---|" + "--:|" * table.shape[1]]
    lines += [f"| {label} | {' | '.join(row.map('{:.1f}'.format))} |" for label, row in table.iterrows()]
    save_table("lab", "\n".join([*lines, ""]))


if __name__ == "__main__":
    main(*sys.argv[1:])
