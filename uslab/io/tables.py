"""Tables that people type or export from a spreadsheet."""

from __future__ import annotations

import csv
import io
import math
import os
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from uslab.frame import check_choice
from uslab.io.stored import reading

if TYPE_CHECKING:
    import pandas as pd

Row = tuple[int, list[str]]  # line number and cells
Table = tuple[list[str | None], list[Row], str]  # what each column means, the rows, and the delimiter

MAX_TABLE_BYTES = 2**24
_LONGEST_TITLE = 50  # rows above the header
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 and 1.234 are also ways to write 1234
_PAIRS = ("y", "x"), ("row", "column")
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

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "scores.csv").write_text("Results\\nName;Score\\nfirst;0,5")
    ...     read_table(f"{folder}/scores.csv", ["name", "score"], numbers=["score"]).to_dict("index")
    {3: {'name': 'first', 'score': 0.5}}
    """
    import pandas as pd

    with reading(path := Path(path).expanduser()):
        columns = [*required, *optional]
        found = _under_header(_text(path), required, columns, numbers, aliases or {})
        if found is None:
            raise ValueError(f"no line is a header with the columns {', '.join(required)}")
        cells = _columns(*found, columns, () if blanks else required, numbers)
        return pd.DataFrame(cells, pd.Index([line for line, _ in found[1]], name="line"))


def read_points(
    path: str | os.PathLike[str], *, order: str | None = None, first_pixel: float = 0.0
) -> np.ndarray:
    """Read clicks or a contour as (n, 2) pixels in (row, column), from columns ``x, y`` or ``row, column``.

    A file of bare numbers needs `order`, ``"xy"`` or ``"rc"``. `first_pixel` is what the file calls the
    centre of the first pixel: 0 in Python, 1 in MATLAB, and 0.5 if it counts from the image's corner.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "clicks.csv").write_text("x,y\\n31,11")
    ...     read_points(f"{folder}/clicks.csv", first_pixel=1)
    array([[10., 30.]])
    """
    if order is not None:
        check_choice("order", order, ("xy", "rc"))
    with reading(path := Path(path).expanduser()):
        text = _text(path)
        tables = {pair: _under_header(text, pair, pair, pair, _POINT_NAMES) for pair in _PAIRS}
        tables = tables if any(tables.values()) else {_PAIRS[0]: _bare_points(text, order)}
        points = [
            list(_columns(*table, pair, pair, pair).values()) for pair, table in tables.items() if table
        ]
        if points[0] != points[-1]:
            raise ValueError("its columns x, y and row, column give different points; keep one pair")
        return np.transpose(points[0]) - first_pixel


def number(cell: str, line: int, column: str) -> float:
    """The value of a cell, with a decimal point or comma."""
    plain = cell.replace("\N{MINUS SIGN}", "-")
    if not _NUMBER.fullmatch(plain) or not math.isfinite(value := float(plain.replace(",", "."))):
        raise ValueError(f"line {line}, {column}: {cell!r} is not a plain number")
    return value


def _text(path: Path) -> str:
    from charset_normalizer import from_bytes

    if path.stat().st_size > MAX_TABLE_BYTES:
        raise ValueError(f"it is above the size limit of {MAX_TABLE_BYTES // 2**20} MiB for a text table")
    # The encodings that editors and spreadsheets write.
    text = from_bytes(path.read_bytes(), cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if text is None or "\0" in str(text):
        raise ValueError("this is not a text table; save a spreadsheet as CSV")
    return str(text).replace("\N{NO-BREAK SPACE}", " ")


def _split(text: str, delimiter: str) -> Iterator[Row]:
    """The rows that are not empty, without their trailing empty cells."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for row in reader:
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield line, cells
        line = reader.line_num + 1


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+(in.)?(px|pixels?)\W*$|[\W_]", "", name.casefold())


def _under_header(
    text: str,
    required: Sequence[str],
    columns: Sequence[str],
    numbers: Collection[str],
    aliases: Mapping[str, Collection[str]],
) -> Table | None:
    """The table under the header that names most of the columns, or None without one."""
    meaning = {_plain(other): name for name in columns for other in (name, *aliases.get(name, ()))}
    headers = []
    for delimiter in ";\t,| ":
        for line, cells in islice(_split(text, delimiter), _LONGEST_TITLE):
            names = [meaning.get(_plain(cell)) for cell in cells if cell != "#" or delimiter != " "]
            # A title in words is not a header: parted by spaces, every word must name a column.
            if set(required) <= set(names) and (delimiter != " " or None not in names):
                headers.append((len(set(names) - {None}), len(names), delimiter, names, line, cells))
                break
    if not headers:
        return None
    *_, delimiter, names, top, header = max(headers, key=lambda found: found[:2])
    if repeated := [name for name in columns if names.count(name) > 1]:
        raise ValueError(f"line {top}: two columns give {repeated[0]!r}; keep one")
    if len(names) == 1 and columns[0] not in numbers:
        delimiter = "\0"  # one column of text is not parted at all
    comments = ("#", "# ") if set(columns) <= set(numbers) else ()  # elsewhere, a # may begin a name
    rows = [
        (n, row)
        for n, row in _split(text, delimiter)
        if n > top and row != header and row[0][:2] not in comments
    ]
    if not rows:
        raise ValueError(f"there are no rows under the header on line {top}")
    if text.count('"') % 2 and (broken := [n for n, row in rows if re.search("[\r\n]", "".join(row))]):
        raise ValueError(f"line {broken[0]}: a quote is not closed")
    return names, rows, delimiter


def _bare_points(text: str, order: str | None) -> Table:
    """The table of a file that has numbers and no header."""
    for delimiter in ";\t ,":
        top = list(islice(_split(text, delimiter), _LONGEST_TITLE))
        numeric = [row for row in top if len(row[1]) > 1 and all(map(_NUMBER.fullmatch, row[1]))]
        if numeric and not (delimiter == " " and numeric[0][1][0].endswith(",")):
            break
    else:
        raise ValueError("no line is a header x, y or row, column, or holds a point")
    start = numeric[0][0]
    if order is None:
        raise ValueError(
            f"line {start}: these numbers may be x, y or row, column; put one of those headers"
            " above them, in pixels, or give order= 'xy' or 'rc'"
        )
    rows = [row for row in _split(text, delimiter) if row[0] >= start]
    # Neither a mistyped first point nor a header in millimetres may pass for a title. A count of points may.
    doubtful = [
        (line, cells)
        for line, cells in top
        if line < start
        and cells != [str(len(rows))]
        and re.search(r"^[+-]?\d.*;|^([^;]*;)?[+-]?[\d.,]+$|\b[mc]m\b", ";".join(cells))
    ]
    if wrong := doubtful or [row for row in rows if len(row[1]) != 2]:
        raise ValueError(
            f"line {wrong[0][0]}: a point is two numbers in pixels, not {delimiter.join(wrong[0][1])!r}"
        )
    return ["x", "y"] if order == "xy" else ["y", "x"], rows, delimiter


def _columns(
    names: list[str | None],
    rows: list[Row],
    delimiter: str,
    columns: Sequence[str],
    filled: Collection[str],
    numbers: Collection[str],
) -> dict[str, list]:
    """The cells of each of the `columns`: text, or floats for `numbers`. The `filled` ones have no blanks."""
    records = [dict(zip(names, cells, strict=False)) for _, cells in rows]
    numerals = [record.get(name, "") for record in records for name in numbers]
    marks = {mark for cell in numerals for mark in ".," if mark in cell}
    decimal = {mark for cell in numerals for mark in ".," if mark in cell and not _GROUPED.fullmatch(cell)}
    if not decimal and (marks == {"."} or (marks == {","} and delimiter in "; ")):
        decimal = marks
    table: dict[str, list] = {name: [] for name in columns}
    for (line, cells), record in zip(rows, records, strict=True):
        if len(cells) > len(names):
            raise ValueError(
                f"line {line}: {len(cells)} cells stand under {len(names)} column names;"
                " put a cell that holds the separator in quotes, or part the cells with semicolons"
            )
        for name in columns:
            if not (cell := record.get(name, "")) and name in filled:
                raise ValueError(f"line {line}: {name} is empty")
            if name in numbers and _GROUPED.fullmatch(cell) and decimal != {cell[-4]}:
                raise ValueError(
                    f"line {line}, {name}: {cell!r} may be a decimal or thousands; use decimal points only"
                )
            table[name].append(cell if name not in numbers else number(cell, line, name) if cell else np.nan)
    return table
