"""What a notebook uses to draw its random numbers and to record its figures, tables and claims."""

import os
import zlib
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd
from IPython.display import Image, Markdown, display
from PIL import Image as Picture

from uslab import cluster, datasets, files
from uslab.frame import check_choice
from uslab.plots import style
from uslab.workbook import ledger, record, report
from uslab.workbook.paths import PROFILES, RECORD, REFERENCE, RESULT, RUN_FOLDER, SCHEDULER

if TYPE_CHECKING:
    from matplotlib.figure import Figure

T = TypeVar("T")


class Stop(Exception):
    """Ends a notebook early with a sentence instead of a traceback. The runner counts it as finished."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class DataMissing(Stop):
    """Stops a notebook whose public data has not been fetched. The runner counts it as skipped."""


class Chapter:
    """One run of one notebook.

    Everything is shown in the notebook. Under ``uslab reproduce`` it is also saved in `folder`, which is
    None otherwise. `rtol` and `atol` say how far a number may move on another processor before
    ``uslab verify`` objects.
    """

    def __init__(self, name: str, *, profile: str, seed: int) -> None:
        check_choice("profile", profile, PROFILES)
        self.name, self.profile, self.seed = name, profile, seed
        self.folder = Path(os.environ[RUN_FOLDER]) / name if RUN_FOLDER in os.environ else None
        self._record = record.empty()
        if address := os.environ.get(SCHEDULER):
            cluster.use(cluster.connect(address))
        scale = "the theses' scale" if profile == "full" else "the same code on fewer samples"
        display(Markdown(f"Profile **{profile}** ({scale}), seed {seed}."))

    def size(self, *, quick: T, full: T) -> T:
        """The value for this profile."""
        return quick if self.profile == "quick" else full

    def rng(self, purpose: str) -> np.random.Generator:
        """A generator set by the seed and `purpose` alone, so that cells can be rerun in any order."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode())])

    def figure(
        self,
        figure: "Figure",
        name: str,
        caption: str,
        numbers: Any,
        *,
        rtol: float = 1e-5,
        atol: float = 1e-9,
    ) -> None:
        """Show a figure, and record it with the `numbers` behind it: anything that makes a DataFrame."""
        self._draw(figure, name, caption, stored=True)
        self._keep(name, "figure", caption, pd.DataFrame(numbers), rtol=rtol, atol=atol)

    def picture(self, figure: "Figure", name: str, caption: str) -> None:
        """Show a picture of real data, which stays out of the reference and the committed book."""
        self._draw(figure, name, caption, stored=False)
        self._keep(name, "picture", caption)

    def table(
        self,
        numbers: Any,
        name: str,
        caption: str,
        *,
        rtol: float = 1e-5,
        atol: float = 1e-9,
        column_atol: dict[str, float] | None = None,
    ) -> None:
        """Show and record a table. Named index levels become columns, which may have their own `atol`."""
        table = pd.DataFrame(numbers)
        display(Markdown(caption), metadata={RESULT: name})
        _show(_flat(table))
        own = {"column_atol": column_atol} if column_atol else {}
        self._keep(name, "table", caption, table, rtol=rtol, atol=atol, **own)

    def stored(self, name: str) -> None:
        """Beside a quick result, show the reference's full-scale one."""
        path = REFERENCE / "full" / self.name / f"{name}.csv"
        if self.profile == "quick" and path.exists():
            display(Markdown("**Stored, not computed here:** the same result at the theses' scale."))
            _show(pd.read_csv(path))

    def published(self, name: str) -> float | None:
        """The value that the thesis gives for a claim."""
        return ledger.claims(self.name)[name].published

    def claim(
        self,
        name: str,
        measured: float,
        interval: tuple[float, float] | None = None,
        *,
        note: str = "",
        rtol: float = 1e-5,
        atol: float = 1e-9,
        interval_atol: float | None = None,
    ) -> None:
        """Record the measurement for a claim of the ledger, with its 95 % interval if it was sampled.

        An interval from few samples magnifies a small change, so its ends may have their own tolerance.
        """
        check_choice("the claim", name, ledger.claims(self.name))
        if self._record["skipped"]:
            return
        if np.isnan(measured):
            raise ValueError(f"claim {name} was measured as NaN")
        low, high = (None, None) if interval is None else map(float, interval)
        values = {"measured": float(measured), "low": low, "high": high}
        ends = {"column_atol": {"low": interval_atol, "high": interval_atol}} if interval_atol else {}
        self._record["claims"][name] = {**values, "note": note, "rtol": rtol, "atol": atol, **ends}
        self._save()

    def skip_claims(self, reason: str) -> None:
        """Record no more claims, as when the reader's data replaces ours, and mark the rest as skipped."""
        self._record["skipped"] = reason
        self._save()

    def require(self, *sets: str) -> None:
        """Stop here, saying how to get them, unless these public data sets are present."""
        if missing := " ".join(name for name in sets if not datasets.available(name)):
            raise DataMissing(f"Needs public data: run `uslab fetch {missing}`.")

    def ledger(self) -> None:
        """Show this notebook's claims with their verdicts."""
        template = report.TEMPLATES.from_string(
            '{% from "ledger.md" import ledger %}{{ ledger(rows, false) | safe }}'
        )
        display(Markdown(template.render(rows=ledger.rows(self.name, self._record))))

    def widget(self, build: Callable[..., Any], *arguments: Any, **options: Any) -> None:
        """Show ``build(*arguments, **options)``, except in a batch run, where nobody could use it."""
        if self.folder is None:
            display(build(*arguments, **options))
        else:
            display(Markdown("*Run this cell in JupyterLab for the interactive version.*"))

    def _draw(self, figure: "Figure", name: str, caption: str, *, stored: bool) -> None:
        picture, small = style.render(figure), BytesIO()
        (_with_palette(picture) if stored else picture).save(small, "png")
        display(Image(small.getvalue(), alt=caption))
        display(Markdown(caption), metadata={RESULT: name})
        if self.folder is not None:
            files.write(self.folder / f"{name}.png", small.getvalue())
            with files.atomic(self.folder / f"{name}.pdf") as path:
                figure.savefig(path, dpi=200, metadata={"CreationDate": None})

    def _keep(
        self, name: str, kind: str, caption: str, table: pd.DataFrame | None = None, **tolerance: Any
    ) -> None:
        self._record["results"][name] = {"kind": kind, "caption": caption, **tolerance}
        if self.folder is not None and table is not None:
            record.write_table(self.folder / f"{name}.csv", _flat(table))
        self._save()

    def _save(self) -> None:
        if self.folder is not None:
            record.write_json(self.folder / RECORD, self._record)


def _with_palette(picture: Picture.Image) -> Picture.Image:
    """192 colours and 64 greys, which make the stored notebooks a third of the size. The PDF keeps all."""
    pixels, colours = np.asarray(picture), picture.quantize(192, Picture.Quantize.MAXCOVERAGE)
    # The nearest colour would tint a pixel that is almost grey, such as the zero of a diverging scale.
    red, green, blue = pixels.transpose(2, 0, 1).astype(np.int16)
    grey = (abs(red - green) <= 4) & (abs(blue - green) <= 4)
    indexed = Picture.fromarray(np.where(grey, 192 + pixels[..., 1] // 4, np.asarray(colours)))
    palette = np.resize(colours.getpalette() or [], 3 * 192)
    indexed.putpalette([*palette, *np.linspace(0, 255, 64).astype(int).repeat(3)])
    return indexed


def _flat(table: pd.DataFrame) -> pd.DataFrame:
    flat = table.reset_index(drop=table.index.names == [None] and table.index.dtype.kind == "i")
    flat.columns = [" ".join(map(str, c)).strip() if isinstance(c, tuple) else str(c) for c in flat.columns]
    return flat


def _show(table: pd.DataFrame) -> None:
    options = {"index": False, "na_rep": "", "float_format": "{:.4g}".format}
    table = table.fillna(np.nan)
    display(
        {"text/html": table.to_html(border=0, **options), "text/plain": table.to_string(**options)}, raw=True
    )
