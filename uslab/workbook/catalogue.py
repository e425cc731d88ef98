"""Which notebooks there are, and which parameters they take. Requests are checked here, before any runs."""

import ast
import json
import math
import re
import subprocess
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from uslab.workbook.paths import IN_CHECKOUT, NOTEBOOKS

_TYPE_NAMES = {bool: "true or false", int: "a whole number", float: "a finite number"}


@dataclass(frozen=True)
class Notebook:
    """A notebook on disk, with its title and the defaults in its parameters cell, and its cells of code."""

    path: Path
    title: str
    defaults: dict[str, Any]
    code: tuple[str, ...]

    @property
    def name(self) -> str:
        """The file's name without its suffix."""
        return self.path.stem


def read(path: Path) -> Notebook:
    """Read a notebook's title and parameters without running it."""
    try:
        cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
        title = "".join(cells[0]["source"]).partition("\n")[0].lstrip("# ")
        (source,) = (cell["source"] for cell in cells if "parameters" in cell["metadata"].get("tags", ()))
        lines: list[Any] = ast.parse("".join(source)).body
        defaults = {line.targets[0].id: ast.literal_eval(line.value) for line in lines}
    except (ValueError, LookupError, SyntaxError, AttributeError) as error:
        raise ValueError(f"{path} is not a notebook with one parameters cell of literals: {error}") from error
    return Notebook(path, title, defaults, _code(cells))


def _code(cells: list[dict[str, Any]]) -> tuple[str, ...]:
    """The code that makes a notebook's results, which a student's answers are no part of."""
    return tuple(
        source
        for cell in cells
        if cell["cell_type"] == "code" and not {"answer", "check"} & set(cell["metadata"].get("tags", ()))
        if (source := "".join(cell["source"]).strip())
    )


def origin(notebook: Notebook) -> str:
    """Whose code a notebook holds: "book", "edited" for a chapter with other code, or else "own"."""
    opened = re.findall(r"Chapter\(\s*[\"'](\w+)", "\n".join(notebook.code))
    stock = next((book()[name] for name in (notebook.name, *opened) if name in book()), None)
    if stock is None:
        return "own"
    # In a checkout the book's own file may be the edited one.
    text = git("show", f"HEAD:./{stock.name}") or stock.read_text(encoding="utf-8")
    cells = json.loads(text)["cells"]
    return "book" if notebook.code in (_code(cells), _code(without_solutions(cells))) else "edited"


def without_solutions(cells: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The cells that are handed to a class."""
    return [cell for cell in cells if "solution" not in cell["metadata"].get("tags", ())]


def git(*arguments: str) -> str | None:
    """What a git command prints in the notebooks' folder, or None outside a repository."""
    if IN_CHECKOUT:
        with suppress(OSError, subprocess.CalledProcessError):
            printed = subprocess.check_output(["git", *arguments], cwd=NOTEBOOKS, stderr=subprocess.DEVNULL)
            return printed.decode().strip()
    return None


def imports(notebook: Notebook) -> set[str]:
    """What a notebook imports from uslab and the libraries under it. Some of the names are no modules."""
    code, modules = "\n".join(notebook.code), set()
    for module, names in re.findall(r"(?m)^from ((?:uslab|scipy|sk\w+)[\w.]*) import (\([^)]*|.*)", code):
        modules |= {module, *(f"{module}.{name}" for name in re.findall(r"\w+", names))}
    return modules


def common_imports(notebooks: Sequence[Notebook]) -> list[str]:
    """The `imports` of more than one of these notebooks."""
    counts = Counter(module for notebook in notebooks for module in imports(notebook))
    return sorted(module for module, count in counts.items() if count > 1)


def book() -> dict[str, Path]:
    """The book's notebooks by name, in reading order."""
    return {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}


def select(requests: Sequence[str]) -> list[Notebook]:
    """The notebooks that these numbers, names or ``.ipynb`` paths mean; the whole book if there are none."""
    paths = {path.resolve() for path in (map(_find, requests) if requests else book().values())}
    if len({path.stem for path in paths}) < len(paths):
        raise ValueError("two of these notebooks have the same name, and would share a folder")
    return [read(path) for path in sorted(paths, key=lambda path: path.stem)]


def _find(request: str) -> Path:
    if request.endswith(".ipynb") and Path(request).is_file():
        return Path(request)
    wanted = request.lower().removesuffix(".ipynb").zfill(2)
    matches = [path for name, path in book().items() if name.startswith(wanted) or name[3:] == wanted]
    if len(matches) != 1 or not request:
        raise ValueError(f"unknown notebook {request!r}; choose from:\n  " + "\n  ".join(book()))
    return matches[0]


def parameters(notebooks: Sequence[Notebook], pairs: Sequence[Sequence[str]]) -> dict[str, dict[str, Any]]:
    """Give each ``-p NAME VALUE``, with its default's type, to the notebooks that have that parameter."""
    given: dict[str, dict[str, Any]] = {notebook.name: {} for notebook in notebooks}
    for name, text in pairs:
        takers = [notebook for notebook in notebooks if name in notebook.defaults]
        if name == "profile":
            raise ValueError("choose the profile with --profile full or --profile quick")
        if not takers:
            choices = "".join(
                f"\n  {notebook.name}: {', '.join(key for key in notebook.defaults if key != 'profile')}"
                for notebook in notebooks
            )
            raise ValueError(f"unknown parameter {name!r}; choose from:{choices}")
        if name == "input" and len(takers) > 1:
            raise ValueError(f"name the notebook for this input: {' or '.join(n.name for n in takers)}")
        if name == "input" and text and not Path(text).exists():
            raise ValueError(f"the input {text!r} does not exist")
        for notebook in takers:
            given[notebook.name][name] = _convert(name, text, notebook.defaults[name])
    return given


def _convert(name: str, text: str, default: Any) -> Any:
    kind = type(default)
    if kind in (tuple, list):  # "1, 2" or "(1, 2)". Each item takes the type of the default's first.
        items = re.split(r"[,\s]+", text.strip("()[], "))
        return [_convert(name, item.strip("'\""), next(iter(default), None)) for item in items if item]
    if default is None:
        with suppress(ValueError, SyntaxError):
            return ast.literal_eval(text)
    if kind not in _TYPE_NAMES:
        return text
    try:
        value = {"true": True, "false": False}[text.lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"parameter {name} must be {_TYPE_NAMES[kind]}, not {text!r}")
    if name == "seed" and value < 0:
        raise ValueError(f"parameter seed must be 0 or more, not {value}")
    return value
