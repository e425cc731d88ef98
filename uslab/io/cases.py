"""A list of cases: one row for each image, with its clicks and its reference."""

import difflib
import math
import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from uslab.frame import Frame
from uslab.io._places import header_of, remember, source_of
from uslab.io._stored import reading
from uslab.io.frames import load
from uslab.io.masks import load_mask, mask_suffix, save_mask
from uslab.io.points import read_points
from uslab.io.tables import SUMMARIES, Row, Table, find_table, number, plain_name, read_text

# Each column, with its other names.
COLUMNS = {
    "image": ("file", "filename", "path", "input", "images", "image_file", "image_path"),
    "name": ("case",),
    "patient": ("subject",),
    "class": (),
    "phase": (),
    "modality": (),
    "method": (),
    "kind": (),
    "key": (),
    "index": ("frame", "slice", "frame_index", "slice_index"),
    "depth_axis": (),
    "frame_axis": (),
    "color_axis": ("colour_axis",),
    "spacing_mm": ("pixel_size_mm", "pixel_spacing_mm", "pixel_mm", "mm_per_pixel", "mm_per_px"),
    "axial_spacing_mm": ("row_spacing_mm",),
    "lateral_spacing_mm": ("column_spacing_mm",),
    "slice_spacing_mm": (),
    "sampling_frequency": ("fs", "sampling_frequency_hz"),
    "center_frequency": ("fc", "centre_frequency", "center_frequency_hz"),
    "points": ("clicks", "points_file", "points_path", "clicks_file"),
    "mask": ("masks", "reference", "mask_file", "mask_path"),
    "label": (),
    "mask_key": (),
    "align": (),
    "endocardium": ("endo",),
    "epicardium": ("epi",),
    "order": (),
    "first_pixel": (),
    "unit": (),
}
# Names that a table may use for something else too, so they count only where the column itself is absent.
_STAND_INS = {
    "class": ("diagnosis", "category", "tissue", "group"),
    "patient": ("patientid", "subjectid"),
    "phase": ("cardiacphase",),
}
_SETTING = re.compile(
    r"spacing|pixel|voxel|resolution|sampling|mhz|calibration|based$|^(d[xyz]|scale|res|px|mm)(mm)?$"
)
_MISSPELT = 0.85  # difflib's ratio


@dataclass(frozen=True)
class Case:
    """An image and the text of its other `COLUMNS`. Files are opened, and cells checked, only on use.

    Parameters
    ----------
    image : Path
    name : str
    cells : mapping
        By column. Paths in them are relative to `folder`.
    folder : Path
    line : int
        The case's line in its table.
    other : mapping
        The cells of the columns that uslab does not use.
    fault : str
        Why the row cannot be trusted. Every use of the case's files raises it.

    Examples
    --------
    >>> from pydicom import examples
    >>> case = Case(examples.get_path("ybr_color"), "loop", {"index": "7", "spacing_mm": "0,5"})
    >>> case.frame_count(), case.frame().spacing
    (30, (0.0005, 0.0005))
    """

    image: Path
    name: str
    cells: Mapping[str, str] = field(default_factory=dict)
    folder: Path = Path()
    line: int = 0
    other: Mapping[str, str] = field(default_factory=dict)
    fault: str = ""

    @property
    def stem(self) -> str:
        """The name, made safe for a file and unique within its table."""
        return f"{self.line:03d}_{re.sub(r'[^A-Za-z0-9_-]+', '_', self.name)[:60]}"

    @property
    def patient(self) -> str:
        """As the table gives it, and otherwise the case's name. It never comes from a header."""
        return unicodedata.normalize("NFC", self.cells.get("patient") or self.name)  # é has two encodings

    @property
    def category(self) -> str:
        """The column ``class``, or ""."""
        return unicodedata.normalize("NFC", self.cells.get("class", ""))

    @property
    def source(self) -> tuple[Any, ...]:
        """The same for all cases that are about one frame."""
        return self.image.resolve(), self.cells.get("index"), self.cells.get("key")

    @property
    def phase(self) -> str:
        """In lower case, or ""."""
        return self.cells.get("phase", "").lower()

    @property
    def modality(self) -> str:
        """In lower case, or ""."""
        return self.cells.get("modality", "").lower()

    def frame(self) -> Frame:
        """The image. Its ``assumed`` also names the cells of the row that were not used."""
        loaded = load(self.image, **self._options(), **self._settings())
        if not (unused := [repr(name) for name, cell in self.other.items() if cell]):
            return loaded
        frame = loaded.replace(assumed=(*loaded.assumed, f"Columns that were not used: {', '.join(unused)}."))
        if source := source_of(loaded):
            remember(frame, *source)
        return frame

    def frame_count(self) -> int:
        """How many frames the image's file holds."""
        stored, layout = header_of(self.image, self._options() | {"index": self._options()["index"] or 0})
        return math.prod(stored.shape) // math.prod(layout.shape(stored))

    def file_modality(self) -> str:
        """What the header of the image's file says: "mri", or else ""."""
        return header_of(self.image, self._options())[0].modality

    def slice_spacing(self) -> float | None:
        """Millimetres between slices, from the table or else from the file's header."""
        if (millimetres := self._number("slice_spacing_mm")) is not None:
            return millimetres
        stored, _ = header_of(self.image, self._options() | {"index": self._options()["index"] or 0})
        return stored.slice_spacing and 1e3 * stored.slice_spacing

    def points(self) -> np.ndarray | None:
        """The clicks, as (n, 2) row and column."""
        return self._points("points") if self.cells.get("points") or self.fault else None

    def contours(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The reference endocardium and epicardium."""
        if not (self.cells.get("endocardium") or self.cells.get("epicardium") or self.fault):
            return None
        return self._points("endocardium"), self._points("epicardium")

    def mask(self) -> np.ndarray | None:
        """The reference mask, on the frame's grid."""
        if not (self.cells.get("mask") or self.fault):
            return None
        options = self._options() | {
            "mask_key": self.cells.get("mask_key") or None,
            "align": self._word("align"),
        }
        return load_mask(self.path("mask"), self.image, label=self._number("label"), **options)

    def save_mask(self, folder: Path, mask: np.ndarray) -> Path:
        """Write a mask into `folder`, in the format and geometry of the image."""
        return save_mask(folder / (self.stem + mask_suffix(self.image)), mask, self.image, **self._options())

    def path(self, name: str) -> Path:
        """The file that a cell names."""
        if not self.cells.get(name):
            raise ValueError(f"line {self.line}: {name} is empty")
        return _resolve(self.folder, self.cells[name])

    def _options(self) -> dict[str, Any]:
        """Those that find the frame in its file."""
        if self.fault:
            raise ValueError(self.fault)
        if self.cells.get("image") == "":
            raise ValueError(f"line {self.line}: image is empty")
        options: dict[str, Any] = {"kind": self._word("kind"), "key": self.cells.get("key") or None}
        for name in ("index", "depth_axis", "frame_axis", "color_axis"):
            value = self._number(name)
            options[name] = int(value) if value is not None and value.is_integer() else value
        return options

    def _settings(self) -> dict[str, Any]:
        settings: dict[str, Any] = {
            name: self._number(name) for name in ("sampling_frequency", "center_frequency")
        }
        sides = [f"{axis}_spacing_mm" for axis in ("axial", "lateral")]
        axial, lateral = (self._number(side if self.cells.get(side) else "spacing_mm") for side in sides)
        if axial is not None and lateral is not None:
            settings["spacing"] = axial / 1e3, lateral / 1e3
        elif axial is not None or lateral is not None:
            raise ValueError(f"line {self.line}: give both {sides[0]} and {sides[1]}, or spacing_mm")
        return settings

    def _of_frame(self) -> dict[str, Any]:
        """What the row says of its frame, by column."""
        said = self._options() | self._settings()
        if spacing := said.pop("spacing", None):
            said["axial_spacing_mm"], said["lateral_spacing_mm"] = (round(1e3 * side, 12) for side in spacing)
        return {name: value for name, value in said.items() if value is not None}

    def _word(self, name: str) -> str | None:
        return self.cells.get(name, "").lower() or None

    def _number(self, name: str) -> float | None:
        return number(self.cells[name], self.line, name) if self.cells.get(name) else None

    def _points(self, name: str) -> np.ndarray:
        options = (
            self._options() | self._settings() | {"order": self._word("order"), "unit": self._word("unit")}
        )
        first_pixel = self._number("first_pixel") or 0.0
        return read_points(self.path(name), first_pixel=first_pixel, like=self.image, **options)


def share_settings(cases: list[Case]) -> list[Case]:
    """The cases, each with whatever any of them says of its frame. A contradiction is a case's `fault`."""
    given: dict[tuple[Any, ...], dict[str, Any]] = {case.source: {} for case in cases}
    checked = []
    for case in cases:
        try:
            for name, value in case._of_frame().items():
                if (earlier := given[case.source].setdefault(name, value)) != value:
                    raise ValueError(f"{name} is {value}, but an earlier row gives {earlier} for this frame")
        except ValueError as error:
            case = replace(case, fault=str(error))
        checked.append(case)
    cells = {source: {name: str(value) for name, value in each.items()} for source, each in given.items()}
    return [replace(case, cells={**case.cells, **cells[case.source]}) for case in checked]


def read_cases(path: str | os.PathLike[str], *, defaults: Mapping[str, Any] | None = None) -> list[Case]:
    """Read a table of cases. No image is opened, so a bad row fails only when it is used.

    A column that looks like a setting, or like a misspelt one of `COLUMNS`, is refused. Any other is kept in
    ``case.other`` and named in the frame's ``assumed``.

    Parameters
    ----------
    path : path
        A table with the column ``image`` and any others of `COLUMNS`. Paths in it are relative to it.
    defaults : mapping, optional
        By column, the value of the cells that are blank or absent.

    Returns
    -------
    list of Case
        A name that repeats gains its line number.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "cases.csv").write_text("File;Patient;Age\\nfirst.dcm;P1;61\\nsecond.dcm;P1;62")
    ...     [(case.name, case.patient, case.other) for case in read_cases(f"{folder}/cases.csv")]
    [('first.dcm', 'P1', {'Age': '61'}), ('second.dcm', 'P1', {'Age': '62'})]
    """
    if unknown := (defaults or {}).keys() - COLUMNS.keys():
        raise ValueError(f"{min(unknown)!r} is not a column of a table of cases")
    blank = dict.fromkeys(COLUMNS, "") | {
        name: str(v) for name, v in (defaults or {}).items() if v is not None
    }
    with reading(path := Path(path).expanduser()):
        table = find_table(read_text(path), ["image"], list(COLUMNS), (), COLUMNS)
        if table is None:
            raise ValueError("no line is a header with the column image")
        names = _column_names(table)
    regular = {_filled(row) for row in table.rows if row.width <= table.header.width}
    cases: dict[str, Case] = {}
    for row in table.rows:
        columns = list(zip(names, table.header.cells, row.cells, strict=False))
        cells = blank | {name: cell for name, _, cell in columns if name and cell}
        if cells["image"].casefold() in SUMMARIES:
            continue
        other = {title: cell for name, title, cell in columns if title and not name}
        # A stray separator moves the cells after it, which may leave only blanks past the last column.
        shifted = row.width > table.header.width and regular - {_filled(row)}
        fault = f"{path}: {table.overflow(row)}" if shifted or len(row.cells) > len(names) else ""
        image = _resolve(path.parent, cells["image"])
        name = cells["name"] or (image.name if cells["image"] else f"line {row.line}")
        name = f"{name} (line {row.line})" if name in cases else name
        cases[name] = Case(image, name, cells, path.parent, row.line, other, fault)
    return list(cases.values())


def _column_names(table: Table) -> list[str | None]:
    """What each column means, or a ValueError for one that was meant to count and would not."""
    names, titles = list(table.names), list(map(plain_name, table.header.cells))
    for column, stand_ins in _STAND_INS.items():
        if column not in names and (present := [title for title in stand_ins if title in titles]):
            names[titles.index(present[0])] = column
    known = {plain_name(other): name for name, others in COLUMNS.items() for other in (name, *others)}
    for name, title, written in zip(names, titles, table.header.cells, strict=False):
        if name or title.startswith("note"):
            continue
        is_setting = _SETTING.search(title)
        close = difflib.get_close_matches(title, known, 1, 0.5 if is_setting else _MISSPELT)
        if is_setting or (close and known[close[0]] not in names):
            guess = f"call it {known[close[0]]}, in that unit, if it is one; " if close else ""
            raise ValueError(
                f"line {table.header.line}: the column {written!r} looks like a setting, and is not one that"
                f" uslab knows; {guess}to keep it without effect, begin its name with 'note'"
            )
    return names


def _filled(row: Row) -> tuple[bool, ...]:
    return tuple(map(bool, row.cells))


def _resolve(folder: Path, cell: str) -> Path:
    # A table written on Windows must work elsewhere.
    return folder / os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111 (Path raises on ~nobody)
