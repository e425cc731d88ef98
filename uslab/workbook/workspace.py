"""A student's own copy of the notebooks, so that working in them leaves the book untouched."""

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from uslab import files
from uslab.workbook import catalogue
from uslab.workbook.paths import KERNEL_ENVIRONMENT, NOTEBOOKS

DEFAULT = Path("my-notebooks")


def copy_book(folder: Path, *, solutions: bool = True) -> tuple[list[str], list[str]]:
    """Copy the notebooks into `folder`. Return the names copied, and those left alone because they exist."""
    if folder.resolve() == NOTEBOOKS:
        raise ValueError(f"{folder} is the book itself; name another folder for your copy")
    folder.mkdir(parents=True, exist_ok=True)
    kept = [path.name for path in catalogue.book().values() if (folder / path.name).exists()]
    missing = [path for path in catalogue.book().values() if path.name not in kept]
    for path in missing:
        files.write(folder / path.name, path.read_bytes() if solutions else _without_solutions(path))
    return [path.name for path in missing], kept


def _without_solutions(path: Path) -> str:
    notebook = json.loads(path.read_text(encoding="utf-8"))
    notebook["cells"] = catalogue.without_solutions(notebook["cells"])
    return json.dumps(notebook, indent=1, ensure_ascii=False) + "\n"


def open_lab(folder: Path, arguments: Sequence[str] = ()) -> int:
    """Run JupyterLab in `folder`, at the first notebook, until it is shut down. Return its exit status."""
    first = quote(min(folder.glob("*.ipynb")).name)
    command = [sys.executable, "-m", "jupyterlab", f"--LabApp.default_url=/lab/tree/{first}", *arguments]
    startup = {"PYTHONSTARTUP": str(Path(__file__).with_name("_lab.py"))}
    environment = KERNEL_ENVIRONMENT | startup | os.environ
    if os.environ.get("USLAB_DATA"):  # The kernels work in another folder than this command.
        environment["USLAB_DATA"] = str(Path(os.environ["USLAB_DATA"]).expanduser().resolve())
    os.chdir(folder)
    if os.name == "posix":  # Become JupyterLab, so that Ctrl-C and a kill reach it.
        os.execve(sys.executable, command, environment)
    return subprocess.call(command, env=environment)
