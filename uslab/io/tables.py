"""Tables that people type or export from a spreadsheet."""

from __future__ import annotations

import csv
import io
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uslab.frame import check_choice

if TYPE_CHECKING:
    import pandas as pd

Rows = list[tuple[int, list[str]]]  # line number and cells

_DELIMITERS = ";\t,| "
_LONGEST_TITLE = 50  # rows above the header
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234 are also ways to write 1234
_POINT_NAMES = {"row": ["rows"], "column": ["col", "columns"]}


def read_table(
    path: str | os.PathLike[str],
    required: Sequence[str],
    optional: Sequence[str] = (),
    *,
    numbers: Collection[str] = (),
    aliases: Mapping[str, Collection[str]] | None = None,
    blanks: bool = False,
) -> pd.DataFrame:
    """Read the named columns of a text table, indexed by line number.

    Commas, semicolons, tabs or spaces may part the cells. The header is the first line with every `required`
    name or one of its `aliases`, in any order and letter case; what is above it, empty rows and other
    columns are skipped. Cells come as text, "" if blank or absent. Those of the `numbers` columns come as
    floats, NaN if blank, with a decimal point or comma. What is ambiguous raises a ValueError that names
    its line, as does a blank cell in a required column unless `blanks`.
    """
    path = Path(path).expanduser()
    table = _find(path, _text(path), required, optional, numbers, aliases or {}, blanks)
    if table is None:
        raise ValueError(f"{path}: no line is a header with the columns {', '.join(required)}")
    return table


def read_points(
    path: str | os.PathLike[str], *, order: str | None = None, first_pixel: float = 0.0
) -> np.ndarray:
    """Read clicks or a contour as (n, 2) pixels in (row, column), from columns ``x, y`` or ``row, column``.

    A file of bare numbers needs `order`, ``"xy"`` or ``"rc"``. `first_pixel` is what the file calls the
    centre of the first pixel: 0 in Python, 1 in MATLAB, and 0.5 if it counts from the image's corner.
    """
    path = Path(path).expanduser()
    if order is not None:
        check_choice("order", order, ("xy", "rc"))
    text = _text(path)
    found = [_find(path, text, names, (), names, _POINT_NAMES) for names in (("y", "x"), ("row", "column"))]
    named = [table.to_numpy() for table in found if table is not None]
    if len(named) == 2 and not np.array_equal(*named):
        raise ValueError(f"{path}: its columns x, y and row, column give different points; keep one pair")
    return (named[0] if named else _bare_points(path, text, order)) - first_pixel


def number(cell: str) -> float:
    """The value of a cell, with a decimal point or comma."""
    plain = cell.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain.replace(",", "."))):
        raise ValueError(f"{cell!r} is not a plain number")
    return value


def _text(path: Path) -> str:
    from charset_normalizer import from_bytes

    # The encodings that editors and spreadsheets write.
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if text is None or "\0" in str(text):
        raise ValueError(f"{path}: this is not a text table; save a spreadsheet as CSV")
    return str(text).replace("\N{NO-BREAK SPACE}", " ")


def _split(path: Path, text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not empty, without their trailing empty cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"{path}, line {line}: {error}") from None


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+(in.)?(px|pixels?)\W*$|[\W_]", "", name.casefold())


def _find(
    path: Path,
    text: str,
    required: Sequence[str],
    optional: Sequence[str],
    numbers: Collection[str],
    aliases: Mapping[str, Collection[str]],
    blanks: bool = False,
) -> pd.DataFrame | None:
    """The table under the header that names most of the columns, or None without one."""
    import pandas as pd

    columns = [*required, *optional]
    meaning = {_plain(other): name for name in columns for other in aliases.get(name, ())}
    meaning |= {_plain(name): name for name in columns}
    headers = []
    for delimiter in _DELIMITERS:
        rows = list(_split(path, text, delimiter))
        for start, (_, cells) in enumerate(rows[:_LONGEST_TITLE]):
            names = [meaning.get(_plain(cell)) for cell in cells if cell != "#" or delimiter != " "]
            # A title in words is not a header: parted by spaces, every word must name a column.
            if set(required) <= set(names) and (delimiter != " " or None not in names):
                headers.append((len(set(names) - {None}), len(names), delimiter, names, rows[start:]))
                break
    if not headers:
        return None
    *_, delimiter, names, ((top, header), *rows) = max(headers, key=lambda found: found[:2])
    if len(names) == 1 and columns[0] not in numbers:
        delimiter, rows = "\0", [row for row in _split(path, text, "\0") if row[0] > top]
    if repeated := [name for name in columns if names.count(name) > 1]:
        raise ValueError(f"{path}, line {top}: two columns give {repeated[0]!r}; keep one")
    comments = set(columns) <= set(numbers)  # elsewhere, a # may begin a name
    rows = [row for row in rows if row[1] != header and not (comments and row[1][0][:2] in ("#", "# "))]
    if not rows:
        raise ValueError(f"{path}: there are no rows under the header on line {top}")
    for line, cells in rows:
        if re.search("[\r\n]", cells[-1]) and text.count('"') % 2:
            raise ValueError(f"{path}, line {line}: a quote is not closed")
        if len(cells) > len(names):
            raise ValueError(
                f"{path}, line {line}: {len(cells)} cells stand under {len(names)} column names;"
                " put a cell that holds the separator in quotes, or part the cells with semicolons"
            )
    records = [dict(zip(names, cells, strict=False)) for _, cells in rows]
    table = {name: [record.get(name, "") for record in records] for name in columns}
    lines = [line for line, _ in rows]
    for name in required:
        if "" in table[name] and not blanks:
            raise ValueError(f"{path}, line {lines[table[name].index('')]}: {name} is empty")
    values = _numbers(path, lines, {name: table[name] for name in numbers}, delimiter)
    return pd.DataFrame(table | values, pd.Index(lines, name="line"))


def _numbers(path: Path, lines: list[int], columns: dict[str, list[str]], delimiter: str) -> dict[str, list]:
    cells = [cell for column in columns.values() for cell in column]
    marks = {mark for cell in cells for mark in ".," if mark in cell}
    certain = {mark for cell in cells for mark in ".," if mark in cell and not _GROUPED.fullmatch(cell)}
    if not certain and (marks == {"."} or (marks == {","} and delimiter in "; ")):
        certain = marks
    values: dict[str, list] = {name: [] for name in columns}
    for row, line in enumerate(lines):
        for name, column in columns.items():
            try:
                if _GROUPED.fullmatch(cell := column[row]) and certain != {cell[-4]}:
                    raise ValueError(f"{cell!r} may be a decimal or thousands; use decimal points only")
                values[name].append(number(cell) if cell else np.nan)
            except ValueError as error:
                raise ValueError(f"{path}, line {line}, {name}: {error}") from None
    return values


def _bare_points(path: Path, text: str, order: str | None) -> np.ndarray:
    for delimiter in ";\t ,":
        rows = list(_split(path, text, delimiter))
        numeric = [len(cells) > 1 and all(map(_NUMBER.fullmatch, cells)) for _, cells in rows]
        if any(numeric) and not (delimiter == " " and rows[numeric.index(True)][1][0].endswith(",")):
            break
    else:
        raise ValueError(f"{path}: no line is a header x, y or row, column, or holds a point")
    start = numeric.index(True)
    above, rows = rows[:start], rows[start:]
    if order is None:
        raise ValueError(
            f"{path}, line {rows[0][0]}: these numbers may be x, y or row, column; put one of those headers"
            " above them, in pixels, or give order= 'xy' or 'rc'"
        )
    # Neither a mistyped first point nor a header in millimetres may pass for a title.
    doubtful = [row for row in above if re.search(r"^[+-]?\d.* |\b[mc]m\b", " ".join(row[1]))]
    for line, cells in doubtful + rows:
        if len(cells) != 2 or line < rows[0][0]:
            raise ValueError(
                f"{path}, line {line}: a point is two numbers in pixels, not {delimiter.join(cells)!r}"
            )
    columns = {name: [cells[n] for _, cells in rows] for n, name in enumerate(("first", "second"))}
    points = np.transpose(list(_numbers(path, [line for line, _ in rows], columns, delimiter).values()))
    return points[:, ::-1] if order == "xy" else points
