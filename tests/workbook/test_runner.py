"""The ``uslab reproduce`` command, with real kernels."""

import json
import os
import signal
import subprocess
import sys
import time

import nbformat
import psutil
import pytest

from uslab.workbook import reference, verify

COMMAND = [sys.executable, "-m", "uslab", "reproduce", "--profile", "quick"]
HOSTILE = '=1+1"<script>alert(1)</script>{x}\\'
OPEN = 'from uslab.workbook.chapter import Chapter\nbook = Chapter("{}", profile=profile, seed=seed)'
RESULTS = (
    "from uslab.plots import style\nfigure, ax = style.subplots()",
    'book.figure(figure, "noise", "Noise.", {"x": book.rng("a").normal(size=3), "label": label})',
    'book.picture(figure, "patient", "A picture of real data.")',
)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, write_notebook):
    """One run in which a notebook finishes, one fails, one lacks data and one loses its kernel."""
    folder = tmp_path_factory.mktemp("é {braces} and spaces")
    notebooks = [
        write_notebook(folder / "good.ipynb", OPEN.format("good"), *RESULTS),
        write_notebook(folder / "bad.ipynb", "raise KeyError(label)"),
        write_notebook(folder / "dead.ipynb", "import os; os._exit(1)"),
        write_notebook(
            folder / "dataless.ipynb", OPEN.format("dataless"), "book.require('rf_tissue')", "1 / 0"
        ),
    ]
    # A kernel of another environment under the usual name must not be picked up.
    (folder / "kernels/python3").mkdir(parents=True)
    decoy = {"argv": ["no-such-python"], "display_name": "Other", "language": "python"}
    (folder / "kernels/python3/kernel.json").write_text(json.dumps(decoy))
    environment = {**os.environ, "JUPYTER_PATH": str(folder), "USLAB_DATA": str(folder / "nothing")}
    arguments = [*notebooks, "-p", "label", HOSTILE, "--jobs", "2", "--out", "run"]
    done = subprocess.run([*COMMAND, *arguments], cwd=folder, env=environment, capture_output=True, text=True)
    return folder / "run", done


def test_a_mixed_run(mixed, tmp_path):
    run, done = mixed
    entries = json.loads((run / "run.json").read_bytes())["notebooks"]
    statuses = {name: entry["status"] for name, entry in entries.items()}
    assert statuses == {"good": "finished", "bad": "failed", "dead": "failed", "dataless": "skipped"}
    assert done.returncode == 1
    assert "bad failed: cell 3: KeyError" in done.stderr
    assert "uslab fetch rf_tissue" in done.stderr
    assert "bad failed:</b> cell 3: KeyError" in (run / "index.html").read_text(encoding="utf-8")
    assert {path.name for path in (run / "good").iterdir()} >= {
        "good.ipynb",
        "noise.png",
        "noise.pdf",
        "noise.csv",
    }

    # The user's text stays text, and the pages need no network.
    assert "'=1+1" in (run / "good/noise.csv").read_text()
    for page in run.rglob("*.html"):
        assert "<script" not in page.read_text(encoding="utf-8")
    page = (run / "good/good.html").read_text(encoding="utf-8")
    assert "<math" in page
    assert f'id="cell-id={entries["good"]["cells"]["noise"]}"' in page

    with pytest.raises(ValueError, match="did not finish"):
        reference.update(run, tmp_path / "reference", run.parent)

    # One job gives the same numbers as two, and the result can become a reference without its picture.
    arguments = [run.parent / "good.ipynb", "-p", "label", HOSTILE, "--jobs", "1"]
    subprocess.run([*COMMAND, *arguments], cwd=tmp_path, check=True, capture_output=True)
    (again,) = (tmp_path / "results/runs").iterdir()
    assert (again / "good/noise.csv").read_bytes() == (run / "good/noise.csv").read_bytes()
    reference.update(again, tmp_path / "reference", run.parent)
    assert verify.compare(again, tmp_path / "reference").moved == []
    assert not list((tmp_path / "reference").rglob("patient*"))
    figure, picture = nbformat.read(run.parent / "good.ipynb", 4).cells[-2:]
    assert "image/png" in str(figure.outputs) and "image/png" not in str(picture.outputs)


@pytest.mark.skipif(os.name != "posix", reason="sends a signal to a process group, as a terminal does")
def test_ctrl_c_leaves_no_kernel_and_no_half_written_file(tmp_path, write_notebook):
    stubborn = (
        "import os, pathlib, signal, time\nsignal.signal(signal.SIGINT, signal.SIG_IGN)\n"
        "pathlib.Path('run/b/.part-table.csv').write_text('half')\npathlib.Path('ready').touch()\ntime.sleep(200)"
    )
    cells = {"a": "1", "b": stubborn, "c": "1"}
    notebooks = [write_notebook(tmp_path / f"{name}.ipynb", source) for name, source in cells.items()]
    process = subprocess.Popen(
        [*COMMAND, *notebooks, "--jobs", "1", "--out", "run"],
        cwd=tmp_path,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not (tmp_path / "ready").exists():
        assert process.poll() is None
        time.sleep(0.1)
    descendants = psutil.Process(process.pid).children(recursive=True)
    os.killpg(process.pid, signal.SIGINT)

    assert process.wait(100) == 130
    assert all(each.status() == psutil.STATUS_ZOMBIE for each in psutil.wait_procs(descendants, 3)[1])
    assert not list(tmp_path.rglob(".part-*"))
    entries = json.loads((tmp_path / "run/run.json").read_bytes())["notebooks"]
    assert [entry["status"] for entry in entries.values()] == ["finished", "interrupted", "interrupted"]
    assert (tmp_path / "run/index.html").exists()


def test_nbval_fails_when_a_stored_result_is_wrong(tmp_path):
    from uslab.workbook.catalogue import book

    notebook = nbformat.read(book()["02_speckle_statistics"], 4)
    last = next(i for i, cell in enumerate(notebook.cells) if "book.table(" in cell.source)
    notebook.cells = notebook.cells[: last + 1]
    table = notebook.cells[-1].outputs[-1].data
    table["text/plain"] = table["text/plain"].replace("0.", "1.", 1)
    nbformat.write(notebook, tmp_path / "wrong.ipynb")
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "wrong.ipynb"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 1
    assert "1 failed" in done.stdout and "Cell outputs differ" in done.stdout
