"""The calibration of the model reader: B-mode results are fitted, and those of both filters are predicted.

This declaration, and the model in `reader`, were committed before the model had seen one filtered picture
of these tasks. The published numbers were known, and so was a trial in which a cruder model, with constant
noise alone, lost on WFB in Task 5. The model's form was chosen from the literature and from B-mode runs.

Settings
    `GRID`, on the calibrated lesions. B-mode hardly tells the three kinds of internal noise apart, so every
    mixture that fits is kept.
Fitted
    The thesis gives no contrasts. As in its pilot study, each task's is set so that the reader scores `PILOT`
    on B-mode. A setting fits if its B-mode efficiencies there are within a quarter of `FITTED`, and those of
    Tasks 2 and 3 lie in the published range. Task 4's efficiency, 0.29 %, is not fitted: on B-mode no eye
    filter in the published range came within a factor of three. It is reported as a miss.
Predicted
    Every score on WFB and IWFB, with both pulses, and what follows from them (`findings`). All fitting
    readers see one contrast a task, the median of their own. A prediction is their median, and its band
    holds 95 % of them over resamplings of the simulated pairs. The rules are those for people: 5 points for a
    score or a gain in score, half of the value for an efficiency, and the sign for a direction.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from joblib import Parallel
from scipy import special
from tqdm.auto import tqdm

from uslab.cluster import job
from uslab.observers.display import GREYS, GreyScale
from uslab.observers.exact import performance
from uslab.observers.filters import IMAGES
from uslab.observers.model import Task
from uslab.observers.monte_carlo import Trials, detectability
from uslab.observers.reader import Reader, envelopes_of, look, paired_frames, read
from uslab.observers.tasks import TASK_NAMES, thesis_system, thesis_task

VARIANCE = 0.042  # of the dark lesions: the one of `calibration` that comes nearest its fitted number
GRID = {
    # From just under the filter of the actilib package, 0.57, to seven times that.
    "peak": (0.5, 0.7, 1.0, 1.4, 2.0, 4.0),
    # Each noise runs from none to more than would explain a B-mode efficiency by itself.
    "induced": (0.0, 0.4, 0.8, 1.2, 1.6),
    "constant": (0.0, 0.3, 0.6, 0.9, 1.2, 1.5),
    "masking": (0.0, 0.05, 0.1, 0.15, 0.2),
}
# People's scores on B-mode (sections 4.1.1 and 4.1.2): the middle of "70 to 80 %", unless one is quoted.
PILOT = dict.fromkeys(product(("vf10-5", "gabor"), TASK_NAMES), 0.75)
PILOT |= {("vf10-5", 5): 0.79, ("gabor", 5): 0.81}
# People's efficiencies on B-mode with the VF10-5 array, by task, and the range of all five (section 4.3).
FITTED = {1: 0.0637, 5: 0.0472}
PUBLISHED_RANGE = (0.0029, 0.0637)
TOLERANCE = 0.25

# Strengths at which B-mode is simulated, an octave apart. Between them, d_A follows a power law.
_LADDERS = {
    number: lowest * 2.0 ** np.arange(5)
    for number, lowest in {1: 0.05, 2: 0.01, 3: 0.05e-3, 4: 0.015e-3, 5: 0.003}.items()
}
_SEARCH_PAIRS = 400  # an efficiency's sampling error is then 7 %
_RESAMPLINGS = 20
_CONDITION = ["pulse", "task", "image"]


def search(
    *,
    variance: float = VARIANCE,
    greys: GreyScale = GREYS,
    pilot: float = PILOT["vf10-5", 1],
    pairs: int = _SEARCH_PAIRS,
    progress: bool = False,
) -> pd.DataFrame:
    """Run a pilot study on B-mode for every reader of the `GRID`.

    Parameters
    ----------
    variance : float
        Of the dark lesions in Tasks 2 to 5, relative to the background.
    greys : GreyScale
        Of the display.
    pilot : float
        The score on B-mode in Tasks 1 to 4, for which the thesis quotes none.
    pairs : int
        Simulated at each strength.
    progress : bool
        Show a bar.

    Returns
    -------
    DataFrame
        A row for each reader, with its strength for each pulse and task, its B-mode efficiencies and `fits`.
    """
    if not 0.5 < pilot < 1:
        raise ValueError(f"the pilot's proportion correct must lie between 0.5 and 1, not {pilot}")
    if not 0 <= variance < 0.9:
        raise ValueError(f"a dark lesion's variance must be 0 or more and under 0.9, not {variance}")
    table = pd.DataFrame(product(*GRID.values()), columns=list(GRID))
    scores = {(pulse, number): PILOT[pulse, 5] if number == 5 else pilot for pulse, number in PILOT}
    jobs = [job(_pilot_study, readers(table), *key, scores[key], pairs, variance, greys) for key in PILOT]
    table = pd.concat([table, *Parallel()(tqdm(jobs, disable=not progress))], axis=1)
    return table.assign(fits=fits(table))


def fits(table: pd.DataFrame, tolerance: float = TOLERANCE) -> pd.Series:
    """Which readers have the thesis's efficiencies on B-mode.

    Parameters
    ----------
    table : DataFrame
        From `search`.
    tolerance : float
        The share by which an efficiency may miss `FITTED`.

    Returns
    -------
    Series of bool
        False also where a pilot study ran off the strengths that were simulated.

    Examples
    --------
    >>> from uslab.workbook.calibration import stored
    >>> tried = stored("reader")
    >>> float(tried["peak"][fits(tried)].max())  # only eyes that favour coarse detail fit
    1.0
    """
    rules = [(table[f"efficiency {n}"] / published - 1).abs() <= tolerance for n, published in FITTED.items()]
    rules += [table[f"efficiency {n}"].between(*PUBLISHED_RANGE) for n in (2, 3)]
    for pulse, n in PILOT:
        weakest, strongest = map(_three_digits, _LADDERS[n][[0, -1]])
        rules.append(table[f"strength {pulse} {n}"].between(weakest, strongest, "neither"))
    return pd.concat(rules, axis=1).all(axis=1)


def readers(table: pd.DataFrame) -> list[Reader]:
    """The `Reader` of each row of `search`.

    Parameters
    ----------
    table : DataFrame
        With the columns of `GRID`.

    Returns
    -------
    list of Reader

    Examples
    --------
    >>> readers(pd.DataFrame({"peak": [0.5], "induced": 0.4, "constant": 0.9, "masking": 0.1}))
    [Reader(peak=0.5, induced=0.4, constant=0.9, masking=0.1)]
    """
    return [Reader(**setting) for setting in table[list(GRID)].to_dict("records")]


def _pilot_study(
    models: Sequence[Reader],
    pulse: str,
    number: int,
    correct: float,
    pairs: int,
    variance: float,
    greys: GreyScale,
) -> pd.DataFrame:
    """The strength at which each reader scores `correct` on B-mode, and with the array its efficiency."""
    system = thesis_system(pulse)
    tasks = [lesions(number, strength, variance) for strength in _LADDERS[number]]
    looks = [
        look(task, system, "bmode", GRID["peak"], pairs=pairs, greys=greys, rng=number) for task in tasks
    ]
    aim = detectability(correct)

    def at_aim(reader: Reader, values: np.ndarray) -> float:
        indices = [reader.detectability(seen[reader.peak]) for seen in looks]
        return np.exp(np.interp(np.log(aim), np.log(indices), np.log(values)))

    columns = {f"strength {pulse} {number}": [at_aim(reader, _LADDERS[number]) for reader in models]}
    if pulse == "vf10-5":
        ideal = np.array([performance(task, system).detectability for task in tasks])
        columns[f"efficiency {number}"] = [(aim / at_aim(reader, ideal)) ** 2 for reader in models]
    return pd.DataFrame(columns).map(_three_digits)


def lesions(number: int, strength: float, variance: float = VARIANCE) -> Task:
    """A task on the calibrated lesions.

    Parameters
    ----------
    number, strength
        As for `thesis_task`.
    variance : float
        Of the benign lesion in Tasks 2 to 5, relative to the background. Task 1 has none.

    Returns
    -------
    Task

    Examples
    --------
    >>> float(1 + lesions(5, 0.01, variance=0.25).benign.min())
    0.25
    """
    return thesis_task(number, strength, darkness=0 if number == 1 else 1 - variance)


def strength(fitting: pd.DataFrame, pulse: str, number: int) -> float:
    """The one strength at which all `fitting` rows of `search` are shown a task: the median of their own.

    Parameters
    ----------
    fitting : DataFrame
    pulse, number
        As for `thesis_system` and `thesis_task`.

    Returns
    -------
    float

    Examples
    --------
    >>> strength(pd.DataFrame({"strength gabor 1": [0.1, 0.2, 0.6]}), "gabor", 1)
    0.2
    """
    return _three_digits(fitting[f"strength {pulse} {number}"].median())


def predict(
    fitting: pd.DataFrame,
    *,
    pairs: int,
    seed: int,
    variance: float = VARIANCE,
    greys: GreyScale = GREYS,
) -> pd.DataFrame:
    """Run the thesis's human studies with model readers: both pulses, five tasks and three kinds of image.

    Parameters
    ----------
    fitting : DataFrame
        The rows of `search` that fit.
    pairs, seed : int
        Of the simulation, for each pulse and task.
    variance, greys
        As they were given to `search`.

    Returns
    -------
    DataFrame
        Indexed by pulse, task, image, `reader` (its row in `fitting`) and `draw`, which is 0 for the pairs as
        simulated and counts their resamplings. It has the measures of `answers.analyse`, the `signal`,
        `speckle` and `pedestal` behind them, and the `smith_wagner` observer's SNR on the same frames.
    """
    if fitting.empty:
        raise ValueError("no reader fits the B-mode results, so there is nothing to predict with")
    seeds = np.random.SeedSequence(seed).spawn(len(PILOT))
    jobs = [
        job(_study, fitting, *key, pairs, own, variance, greys) for key, own in zip(PILOT, seeds, strict=True)
    ]
    return pd.concat(Parallel()(jobs)).set_index([*_CONDITION, "reader", "draw"]).sort_index()


def _study(
    fitting: pd.DataFrame,
    pulse: str,
    number: int,
    pairs: int,
    seed: np.random.SeedSequence,
    variance: float,
    greys: GreyScale,
) -> pd.DataFrame:
    task = lesions(number, strength(fitting, pulse, number), variance)
    system = thesis_system(pulse)
    models = dict(zip(fitting.index, readers(fitting), strict=True))
    picks = [np.arange(pairs), *np.random.default_rng(seed).integers(pairs, size=(_RESAMPLINGS, pairs))]
    rf = paired_frames(task, system, pairs=pairs, rng=np.random.default_rng(seed))
    rows = []
    for image in IMAGES:
        envelopes = envelopes_of(rf, system, image)
        looks = read(envelopes, task, fitting["peak"].unique(), greys=greys)
        smith_wagner = Trials(*np.einsum("lpij,lpij,ij->lp", envelopes, envelopes, task.difference))  # 2.23
        for draw, pick in enumerate(picks):
            drawn = {
                peak: replace(seen, responses=_pick(seen.responses, pick)) for peak, seen in looks.items()
            }
            snr = _pick(smith_wagner, pick).snr
            for name, reader in models.items():
                seen = drawn[reader.peak]
                parts = {"signal": seen.signal, "speckle": seen.speckle, "pedestal": seen.pedestal}
                indices = {"detectability": reader.detectability(seen), "smith_wagner": snr}
                rows.append({"image": image, "reader": name, "draw": draw} | parts | indices)

    table = pd.DataFrame(rows).assign(pulse=pulse, task=number)
    table["correct"] = special.ndtr(table["detectability"] / np.sqrt(2))
    table["relative"] = (table["detectability"] / table["smith_wagner"]) ** 2
    if pulse == "vf10-5":  # the thesis gives efficiencies for the array only
        table["efficiency"] = (table["detectability"] / performance(task, system).detectability) ** 2
    return table


def bands(predictions: pd.DataFrame) -> pd.DataFrame:
    """Summarise each column over the readers.

    Parameters
    ----------
    predictions : DataFrame
        With `draw` in its index, as from `predict`.

    Returns
    -------
    DataFrame
        A row for each column: the `model`'s median, and the `low` and `high` ends of its 95 % band.

    Examples
    --------
    >>> bands(pd.DataFrame({"gain": [1.0, 3.0, 0.0, 9.0]}, pd.Index([0, 0, 1, 1], name="draw"))).round(1)
          model  low  high
    gain    2.0  0.1   8.5
    """
    simulated = predictions[predictions.index.get_level_values("draw") == 0]
    return pd.DataFrame(
        {"model": simulated.median(), "low": predictions.quantile(0.025), "high": predictions.quantile(0.975)}
    )


def findings(results: pd.DataFrame) -> pd.DataFrame:
    """The numbers and statements of Nguyen 4.1 and 4.3, for model readers or for people alike.

    Parameters
    ----------
    results : DataFrame
        With the columns `correct`, `efficiency` and `relative`, indexed by pulse, task, image and at least
        one level that says whose results they are.

    Returns
    -------
    DataFrame
        A row for each of those, and a column for each finding, named by its figure. A summary over tasks
        takes those that have results, and is NaN if none has.

    Examples
    --------
    >>> index = [("gabor", 5, "bmode", "class"), ("gabor", 5, "wiener", "class")]
    >>> index = pd.MultiIndex.from_tuples(index, names=["pulse", "task", "image", "who"])
    >>> made_up = pd.DataFrame({"correct": [0.75, 0.5], "efficiency": 0.1, "relative": 0.1}, index)
    >>> findings(made_up)["4.1-task-5-loss"].item()
    -0.25
    """
    wide = results[["correct", "efficiency", "relative"]].replace(np.inf, np.nan).unstack(_CONDITION)

    def by_task(measure: str, pulse: str) -> list[pd.DataFrame]:
        columns = [[(measure, pulse, number, image) for number in TASK_NAMES] for image in IMAGES]
        return [wide.reindex(columns=each).set_axis(list(TASK_NAMES), axis=1) for each in columns]

    found = {}
    b, wfb, iwfb = by_task("correct", "gabor")
    gain = (wfb - b).loc[:, 1:4]
    found["4.1-gain"] = gain.min(axis=1)
    found["4.1-gain-size"] = gain.mean(axis=1)
    found |= {f"4.1-gain-task-{number}": gain[number] for number in gain}
    found["4.1-task-5-loss"] = wfb[5] - b[5]
    found["4.1-task-5-bmode"] = b[5]
    found["4.1-task-5-wiener"] = wfb[5]

    b, wfb, iwfb = by_task("correct", "vf10-5")
    found["4.2-gain"] = (np.minimum(wfb, iwfb) - b).loc[:, 1:4].min(axis=1)
    found["4.2-par"] = (iwfb - wfb).loc[:, 1:4].mean(axis=1)
    found["4.2-task-5-loss"] = wfb[5] - b[5]
    found["4.2-task-5-recovery"] = iwfb[5] - wfb[5]
    found |= {"4.2-task-5-bmode": b[5], "4.2-task-5-wiener": wfb[5], "4.2-task-5-iwf": iwfb[5]}

    b, wfb, iwfb = by_task("efficiency", "vf10-5")
    found |= {f"4.6a-task-{number}-bmode": b[number] for number in (1, 4, 5)}
    found |= {"4.6a-task-5-wiener": wfb[5], "4.6a-task-5-iwf": iwfb[5]}
    found["4.6a-gain"] = (wfb / b.where(b > 0)).loc[:, 1:4].median(axis=1)

    b, wfb, iwfb = by_task("relative", "vf10-5")
    found["4.6c"] = (b - np.maximum(wfb, iwfb)).median(axis=1)
    return pd.DataFrame(found)


def _pick(trials: Trials, pairs: np.ndarray) -> Trials:
    return Trials(trials.benign[pairs], trials.malignant[pairs])


def _three_digits(value: float) -> float:
    return float(f"{value:.3g}")
