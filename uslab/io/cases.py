"""A list of cases: one row for each image, with its clicks and its reference."""

import os
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from uslab.frame import Frame
from uslab.io.frames import load
from uslab.io.masks import load_mask, mask_suffix, save_mask
from uslab.io.tables import number, read_points, read_table

# Each column, with its other names.
COLUMNS = {
    "image": ("file", "filename", "path", "input", "images", "image_file", "image_path"),
    "name": ("case",),
    "patient": ("subject",),
    "modality": (),
    "kind": (),
    "key": (),
    "index": ("frame", "slice"),
    "depth_axis": (),
    "spacing_mm": (),
    "points": ("clicks",),
    "mask": ("masks", "reference", "mask_file", "mask_path"),
    "label": (),
    "mask_key": (),
    "endocardium": ("endo",),
    "epicardium": ("epi",),
    "order": (),
    "first_pixel": (),
}


@dataclass(frozen=True)
class Case:
    """An image and the text of its other `COLUMNS`. Files are opened, and cells checked, only on use.

    Paths in `cells` are relative to `folder`. `line` is the case's line in its table.
    """

    image: Path
    name: str
    cells: Mapping[str, str] = field(default_factory=dict)
    folder: Path = Path()
    line: int = 0

    @property
    def stem(self) -> str:
        """The name, made safe for a file and unique within its table."""
        return f"{self.line:03d}_{re.sub(r'[^A-Za-z0-9_-]+', '_', self.name)[:60]}"

    @property
    def patient(self) -> str:
        """As the table gives it, and otherwise the case's name. It never comes from a header."""
        return unicodedata.normalize("NFC", self.cells.get("patient") or self.name)  # é has two encodings

    @property
    def modality(self) -> str:
        """In lower case, or "" if the table gives none."""
        return self.cells.get("modality", "").lower()

    def frame(self) -> Frame:
        """The image."""
        if self.cells.get("image") == "":
            raise ValueError(f"line {self.line}: image is empty")
        millimetres = self._number("spacing_mm")
        return load(self.image, **self._options(), spacing=None if millimetres is None else millimetres / 1e3)

    def points(self) -> np.ndarray | None:
        """The clicks, as (n, 2) row and column."""
        return self._points("points") if self.cells.get("points") else None

    def contours(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The reference endocardium and epicardium."""
        if not (self.cells.get("endocardium") or self.cells.get("epicardium")):
            return None
        return self._points("endocardium"), self._points("epicardium")

    def mask(self) -> np.ndarray | None:
        """The reference mask, on the frame's grid."""
        if not self.cells.get("mask"):
            return None
        label, key = self._number("label"), self.cells.get("mask_key") or None
        return load_mask(self._path("mask"), self.image, label=label, mask_key=key, **self._options())

    def save_mask(self, folder: Path, mask: np.ndarray) -> Path:
        """Write a mask into `folder`, in the format and geometry of the image."""
        return save_mask(folder / (self.stem + mask_suffix(self.image)), mask, self.image, **self._options())

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = {"kind": self.cells.get("kind", "").lower() or None}
        for name in ("index", "depth_axis"):
            value = self._number(name)
            options[name] = int(value) if value is not None and value.is_integer() else value
        return options | {"key": self.cells.get("key") or None}

    def _number(self, name: str) -> float | None:
        return number(self.cells[name], self.line, name) if self.cells.get(name) else None

    def _path(self, name: str) -> Path:
        if not self.cells.get(name):
            raise ValueError(f"line {self.line}: {name} is empty")
        return _resolve(self.folder, self.cells[name])

    def _points(self, name: str) -> np.ndarray:
        order = self.cells.get("order", "").lower() or None
        return read_points(self._path(name), order=order, first_pixel=self._number("first_pixel") or 0.0)


def read_cases(path: str | os.PathLike[str]) -> list[Case]:
    """Read a table of cases with the column ``image`` and any others of `COLUMNS`; paths are relative to it.

    No image is opened, so a bad row fails only when it is used. A name that repeats gains its line number.

    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = Path(folder, "cases.csv").write_text("File;Patient\\nfirst.dcm;P1\\nsecond.dcm;P1")
    ...     [(case.name, case.patient) for case in read_cases(f"{folder}/cases.csv")]
    [('first.dcm', 'P1'), ('second.dcm', 'P1')]
    """
    path = Path(path).expanduser()
    table = read_table(path, ["image"], list(COLUMNS)[1:], aliases=COLUMNS, blanks=True)
    cases: dict[str, Case] = {}
    for line, cells in zip(table.index, table.to_dict("records"), strict=True):
        image = _resolve(path.parent, cells["image"])
        name = cells["name"] or (image.name if cells["image"] else f"line {line}")
        name = f"{name} (line {line})" if name in cases else name
        cases[name] = Case(image, name, cells, path.parent, int(line))
    return list(cases.values())


def _resolve(folder: Path, cell: str) -> Path:
    # A table written on Windows must work elsewhere.
    return folder / os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111 (Path raises on ~nobody)
