"""Mark a lesion, its background and a point on a frame, and read the scores before and after restoration."""

from pathlib import Path
from typing import Any

import ipywidgets
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from uslab import files, imaging
from uslab.frame import Frame
from uslab.plots import style
from uslab.restoration import score_marks
from uslab.widgets.explorer import row
from uslab.widgets.picker import Picker, say, status_line

_DYNAMIC_RANGE = 60  # dB
# For each mark: how many clicks it takes, its colour, and what to do.
_PARTS = {
    "lesion": (2, style.ORANGE, "Click two opposite corners of a box inside the lesion."),
    "background": (2, style.SKY, "Click two opposite corners of a box of plain tissue, at a like depth."),
    "point": (1, style.GREEN, "Click on a wire, or on any small bright echo."),
}


def as_regions(marks: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `score_marks`, from a box as (row, column, row, column) and a point as (row, column).

    >>> as_regions({"lesion": (30, 5, 10, 20), "point": ()})
    {'lesion': (slice(10, 30, None), slice(5, 20, None))}
    """
    regions: dict[str, Any] = {}
    for name, mark in marks.items():
        numbers = np.rint(np.ravel(mark)).astype(int)
        if numbers.size not in (0, 2 * _PARTS[name][0]) or (numbers < 0).any():
            raise ValueError(f"{name} must be {', '.join(['row, column'] * _PARTS[name][0])}, in pixels")
        if numbers.size == 4:
            regions[name] = tuple(slice(*ends) for ends in np.sort(numbers.reshape(2, 2).T).tolist())
        elif numbers.size:
            regions[name] = numbers
    return regions


def score_table(frames: dict[str, Frame], marks: dict[str, Any]) -> pd.DataFrame:
    """A column of scores for each named frame. Where the first one's point is lost, it has none."""
    regions, columns = as_regions(marks), {}
    for name, frame in frames.items():
        try:
            columns[name] = score_marks(frame, **regions)
        except ValueError:
            if not columns:
                raise
            columns[name] = score_marks(frame, **regions | {"point": None})
    return pd.DataFrame(columns).rename_axis("score")


class ScoreMarker(ipywidgets.VBox):
    """The frame to mark, above its scores. Both are saved in `folder`, if there is one, at each change."""

    def __init__(
        self, before: Frame, after: Frame, marks: dict[str, Any], folder: Path | None = None
    ) -> None:
        self._frames, self._folder = {"before": before, "after": after}, folder
        envelopes = {name: imaging.envelope(frame) for name, frame in self._frames.items()}
        white = float(envelopes["before"].data.max())
        self._pictures = {}
        for name, envelope in envelopes.items():
            picture = imaging.bmode(envelope, reference=white, dynamic_range=_DYNAMIC_RANGE)
            self._pictures[name] = picture.replace(data=picture.data + _DYNAMIC_RANGE, valid=picture.valid)
        self.marks = {name: np.reshape(marks.get(name, ()), (-1, 2)) for name in _PARTS}
        self.part = ipywidgets.ToggleButtons(options=[(name.capitalize(), name) for name in _PARTS])
        self.restored = ipywidgets.Checkbox(description="Show the restored frame", indent=False)
        self.picker = Picker(self._edited)
        self.status, self.table = status_line(), ipywidgets.HTML()
        super().__init__([row([self.part, self.restored]), self.status, self.picker.widget, self.table])
        self.part.observe(self._show, "value")
        self.restored.observe(self._show, "value")
        self._show()

    def _show(self, _: Any = None) -> None:
        picture = self._pictures["after" if self.restored.value else "before"]
        self.picker.show(picture, self.marks[self.part.value], most=_PARTS[self.part.value][0])
        self._update()

    def _edited(self) -> None:
        self.marks[self.part.value] = self.picker.points.clip(0)
        self._update()

    def _update(self) -> None:
        whole = {name: mark for name, mark in self.marks.items() if len(mark) == _PARTS[name][0]}
        self.picker.draw(lambda ax: self._paint(ax, whole))
        clicks, _, advice = _PARTS[self.part.value]
        advice += f" {len(self.picker.points)} of {clicks} placed."
        try:
            scores = score_table(self._frames, whole)
            self.table.value = (
                ""
                if scores.empty
                else scores.rename_axis(None).to_html(
                    border=0, col_space=80, justify="left", float_format="{:.3g}".format
                )
            )
            if self._folder is not None and not scores.empty:
                self._save(scores, whole, self._folder)
                advice += f" The marks and scores are saved in {self._folder}."
        except (ValueError, OSError) as error:
            self.table.value = ""
            say(self.status, advice, error=str(error))
        else:
            say(self.status, advice)

    def _paint(self, ax: Axes, marks: dict[str, np.ndarray]) -> None:
        grid = self._frames["before"]
        for name, mark in marks.items():
            if name == "point":
                ax.plot(*style.place(grid, mark), "o", ms=16, mfc="none", color=_PARTS[name][1])
            else:
                corners = np.c_[mark[[0, 0, 1, 1, 0], 0], mark[[0, 1, 1, 0, 0], 1]]
                style.show_contours(ax, grid, [corners], color=_PARTS[name][1])

    @staticmethod
    def _save(scores: pd.DataFrame, marks: dict[str, np.ndarray], folder: Path) -> None:
        clicks = [(name, *np.rint(click).astype(int)) for name, mark in marks.items() for click in mark]
        files.write_table(folder / "marks.csv", pd.DataFrame(clicks, columns=["mark", "row", "column"]))
        files.write_table(folder / "scores.csv", scores.reset_index())
