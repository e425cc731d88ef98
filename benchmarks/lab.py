"""Time Run All of each notebook in JupyterLab, in Chromium, from the click to the last output.

``python benchmarks/lab.py FOLDER`` also times another checkout, such as a worktree of the last release.
"""

import shutil
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
from case import save_table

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
    started = time.perf_counter()
    page.evaluate(OPEN, name)
    opened = time.perf_counter()
    errors = page.evaluate(RUN_ALL)
    finished = time.perf_counter()
    page.evaluate(CLOSE)
    if errors and errors != ["DataMissing"]:
        raise SystemExit(f"{name} raised {errors[0]}")
    return {"opening": opened - started, "Run All": None if errors else finished - opened}


def timings(checkout, browser):
    with lab_of(checkout, browser) as page:
        names = sorted(path.name for path in (checkout / "notebooks").glob("*.ipynb"))
        best = {name[:2]: pd.DataFrame([seconds(page, name) for _ in range(RUNS)]).min() for name in names}
    return pd.DataFrame(best).assign(Median=lambda table: table.median(axis=1))


def main(other=None):
    with window() as browser:
        ours = timings(CHECKOUT, browser)
        rows = dict(ours.iterrows())
        if other:
            theirs = timings(Path(other).resolve(), browser)
            rows |= {f"{step}, other checkout": row for step, row in theirs.iterrows()}
            rows["Run All, ratio"] = theirs.loc["Run All"] / ours.loc["Run All"]
    lines = ["# Run All in JupyterLab", "", "The quick profile, each notebook in a new kernel.", ""]
    lines += [f"| Seconds | {' | '.join(ours)} |", "|---|" + "--:|" * ours.shape[1]]
    lines += [f"| {label} | {' | '.join(row.map('{:.1f}'.format))} |" for label, row in rows.items()]
    save_table("lab", "\n".join([*lines, ""]))


if __name__ == "__main__":
    main(*sys.argv[1:])
