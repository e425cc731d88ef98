"""The question of Alessandrini's chapter 5 for your frames: does deconvolution help to tell tissues apart?

A classifier uses any difference between its classes, so the answer comes with controls. Three take away a
difference that need not be the tissues' own: each frame's gain, the regions' depths, and each frame's SNR.
Three more classify by brightness, depth or SNR alone.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel
from tqdm.auto import tqdm

from uslab import files, io
from uslab.classification import _cohort
from uslab.classification._cohort import Tissue
from uslab.classification.features import FEATURES
from uslab.classification.validation import Classification, classify_regions
from uslab.cluster import job
from uslab.frame import Frame, check_choice

METHODS = ("wiener", "laplace", "ggd-em", "ggd")
# One very noisy frame should not set the SNR of all, so this share of the frames may stay below the rest.
_NOISIEST = 0.1


@dataclass(frozen=True, eq=False)
class Comparison:
    """What `compare_tissues` found.

    Attributes
    ----------
    regions : DataFrame
        A row for each region: its tissue, place, brightness and SNR, and its features under every control.
    results : dict of (control, features) to Classification
        `features` is "before" or "after" deconvolution, or "alone".
    region : (rows, lines)
        The size of a region, in the frames' samples.
    notes : tuple of str
        What was left out or assumed, in sentences.
    """

    regions: pd.DataFrame = field(repr=False)
    results: dict[tuple[str, str], Classification] = field(repr=False)
    region: tuple[int, int]
    notes: tuple[str, ...]

    def table(self) -> pd.DataFrame:
        """A row for each of the `results`: error, AUC and fall in error, each with its 95 % interval."""
        rows = {}
        for (control, features), result in self.results.items():
            row = {"regions": len(result.truth), "chance": result.chance}
            row |= _with_interval("error", result.error, result.interval)
            row |= _with_interval("AUC", result.auc, result.auc_interval)
            if features == "after":
                row |= _with_interval("fall", *result.fall_from(self.results[control, "before"]))
            rows[control, features] = row
        return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["control", "features"])

    def roc(self) -> pd.DataFrame:
        """Each class's sensitivity against the rest, as recorded, before and after deconvolution."""
        curves: dict[str, pd.Series] = {}
        for features in ("before", "after"):
            result = self.results["as recorded", features]
            curves |= {f"{features}: {label}": result.roc(label) for label in result.classes}
        return pd.DataFrame(curves)

    def summary(self) -> list[str]:
        """The answer in sentences, and then the `notes`. It claims only what the intervals bear out."""
        before, after = self.results["as recorded", "before"], self.results["as recorded", "after"]
        counts = self.regions.groupby("class")["patient"].agg(["size", "nunique"])
        listed = "; ".join(f"{label}, {size} from {groups}" for label, size, groups in counts.itertuples())
        sentences = [
            f"Regions of {self.region[0]} rows by {self.region[1]} lines, and their patients: {listed}.",
            f"The error is {_quoted(before)} before deconvolution and {_quoted(after)} after it. "
            f"Guessing gives {before.chance:.2f}.",
        ]

        table = self.table()
        falls = table.xs("after", level="features")
        if falls.loc["as recorded", "fall high"] < 0:
            sentences.append("Deconvolution makes the classes harder to tell apart.")
        elif falls.loc["as recorded", "fall low"] <= 0:
            sentences.append("These patients do not show that deconvolution helps, or that it harms.")
        elif failed := " or the ".join(falls.index[falls["fall low"] <= 0]):
            sentences.append(f"Deconvolution seems to help, but that is not shown at the {failed}.")
        else:
            sentences.append(f"Deconvolution helps, also at the {' and the '.join(falls.index[1:])}.")

        for (clue, features), result in self.results.items():
            if features == "alone" and result.interval[1] < result.chance:
                sentences.append(
                    f"The classes differ in {clue}: by that alone the error is {_quoted(result)}."
                )
        return [*sentences, *self.notes]

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write ``features.csv``, ``errors.csv``, ``roc.csv`` and ``summary.txt`` into a folder."""
        folder = Path(folder)
        folder.mkdir(parents=True, exist_ok=True)
        tables = {"features": self.regions.set_index("name"), "errors": self.table(), "roc": self.roc()}
        for name, table in tables.items():
            files.write_table(folder / f"{name}.csv", table.reset_index())
        files.write(folder / "summary.txt", "\n".join(self.summary()) + "\n")


def read_tissues(path: str | os.PathLike[str]) -> list[Tissue]:
    """Read a table with a row for each tissue of each frame.

    Parameters
    ----------
    path : path
        It needs the columns ``image``, ``class`` and ``patient``. ``mask`` names a file that outlines the
        tissue, and ``label`` its value in that file; without one the whole frame counts. The other columns
        of `uslab.io.read_cases` say how to open the image. Rows with the same ``image``, ``index`` and
        ``key`` share those, so one may give a setting for all, and two that disagree are refused.

    Returns
    -------
    list of Tissue

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.save(f"{folder}/a.npy", np.random.default_rng(0).normal(size=(200, 30)))
    ...     _ = Path(folder, "regions.csv").write_text("image,class,patient,kind\\na.npy,liver,P1,rf")
    ...     [(tissue.label, tissue.patient) for tissue in read_tissues(f"{folder}/regions.csv")]
    [('liver', 'P1')]
    """
    tissues = []
    frames: dict[tuple[Any, ...], Frame] = {}
    for case in io.cases.share_settings(io.read_cases(path)):
        try:
            if not case.category or not case.cells.get("patient"):
                missing = "patient" if case.category else "class"
                raise ValueError(f"it names no {missing}; every row needs an image, a class and a patient")
            if (source := case.source) not in frames:
                frames[source] = case.frame()
            tissues.append(Tissue(frames[source], case.category, case.patient, case.mask(), case.name))
        except FileNotFoundError as error:
            raise ValueError(f"{Path(path).name}, line {case.line}: there is no {error.filename}") from error
        except ValueError as error:
            reason = str(error).removeprefix(f"line {case.line}").lstrip(":, ")
            raise ValueError(f"{Path(path).name}, line {case.line}: {reason}") from error
    return tissues


def compare_tissues(
    tissues: Sequence[Tissue],
    *,
    method: str = "ggd-em",
    region: tuple[int, int] | None = None,
    repeats: int = 3,
    rng: np.random.Generator | int = 0,
    progress: bool = False,
    **options: Any,
) -> Comparison:
    """Classify tissues by the thesis's six features, before and after deconvolution, split by patient.

    Parameters
    ----------
    tissues : sequence of Tissue
        From one scanner and probe.
    method : {"ggd-em", "wiener", "laplace", "ggd"}
        A column of Table 5.3, or the blind default of `deconvolve`. Each frame's PSF is estimated from it.
    region : (rows, lines), optional
        By default 24 periods deep, as in the thesis, and 12 lines wide; or smaller, if the masks are.
    repeats : int
        As for `classify_regions`.
    rng : Generator or seed
    progress : bool
    **options
        Go to the deconvolution.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from uslab.phantoms import simulate_suspension
    >>> rng = np.random.default_rng(0)
    >>> tissues = [
    ...     Tissue(simulate_suspension(share, rng=rng, shape=(408, 36)), f"{share:.1%}", f"{share}-{k}")
    ...     for share in (0.0025, 0.06)
    ...     for k in range(3)
    ... ]
    >>> compare_tissues(tissues, method="wiener").table().loc[("brightness", "alone"), "error"].item()
    0.0
    """
    check_choice("method", method, METHODS)
    _cohort.check_spellings(tissues)
    _cohort.check_patients(tissues)
    seed = int(np.random.default_rng(rng).integers(2**31))
    scans, region, notes = _cohort.prepare(tissues, region)
    _cohort.check_patients([tissue for scan in scans for tissue in scan.tissues])

    lowest_snr = np.quantile([scan.power / scan.noise for scan in scans], _NOISIEST, method="lower")
    jobs = (
        job(_cohort.measure, scan, lowest_snr, method, options, np.random.default_rng([seed, number]))
        for number, scan in enumerate(scans)
    )
    measured = Parallel(return_as="generator")(jobs)
    regions = pd.concat(
        tqdm(measured, total=len(scans), disable=not progress, unit="frame"), ignore_index=True
    )

    patients = regions.groupby("class")["patient"].nunique()
    for label in patients.index[patients == 1]:
        notes.append(
            f"Only one patient has {label!r}, so it cannot be learnt and its regions count as wrong."
        )

    def classify(rows: pd.DataFrame, columns: list[str]) -> Classification:
        return classify_regions(rows[columns], rows["class"], rows["patient"], repeats=repeats, rng=seed)

    # Each control's regions, and the name of the features that it uses.
    controls = {
        "as recorded": (regions, "as recorded"),
        "same gain": (regions, "same gain"),
        "same depths": (_cohort.at_shared_depths(regions), "as recorded"),
        "same SNR": (regions, "same SNR"),
    }
    results = {}
    for control, (rows, recording) in controls.items():
        if control == "same depths" and not _cohort.can_be_split(rows):
            notes.append("The classes lie at different depths, so depth cannot be told from tissue.")
            continue
        for stage in ("before", "after"):
            results[control, stage] = classify(rows, [f"{recording}, {stage}: {name}" for name in FEATURES])

    # LDA needs some spread, and all the regions of a class may lie at one depth.
    wobble = np.random.default_rng(seed).uniform(-0.01, 0.01, len(regions)) * regions["height"]
    clues = regions.assign(depth=regions["depth"] + wobble)
    for clue, column in {"brightness": "brightness (dB)", "depth": "depth", "SNR": "SNR (dB)"}.items():
        results[clue, "alone"] = classify(clues, [column])
    return Comparison(regions, results, region, tuple(notes))


def _quoted(result: Classification) -> str:
    return f"{result.error:.2f} ({result.interval[0]:.2f} to {result.interval[1]:.2f})"


def _with_interval(name: str, value: float, interval: tuple[float, float]) -> dict[str, float]:
    return {name: value, f"{name} low": interval[0], f"{name} high": interval[1]}
