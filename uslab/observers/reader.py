"""A model of a person who reads the displayed picture. Nguyen (chapter 6) leaves one to future work.

It is the non-prewhitening observer with an eye filter and internal noise, the usual model of a trained
reader who knows where to look. The picture g, in dB, passes the eye filter E. The reader has learnt how the
two lesions differ on average, Δ, and correlates what it sees with what it would see of that:

    λ = uᵀ E g + ε,   u = E Δ / ‖E Δ‖

    d_A = signal / √(speckle² + (induced × speckle)² + constant² + (masking × pedestal)²)

`signal` and `speckle` are the difference of the means of uᵀ E g and its standard deviation. `pedestal` is
the lesion's own contrast under the template. The last three terms are the variance of the internal noise ε.
`look` simulates the first two and the pedestal, and `Reader.detectability` is the formula.

Sources, of which we read the abstracts: internal noise that is constant, or proportional to the response's
spread (Eck and others, Proc. SPIE 9037, 90370P, 2014); thresholds that rise with the contrast of a masker
(Legge and Foley, JOSA 70, 1458, 1980). To write that rise as a noise is our simplification. The eye filter's
shape and exponents are those in the source of the actilib package (github.com/davide84/actilib).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft, special

from uslab.observers.display import GREYS, GreyScale, grey_levels
from uslab.observers.filters import envelope_image
from uslab.observers.model import Seed, System, Task
from uslab.observers.monte_carlo import Trials

# A monitor pixel of 0.3 mm seen from 45 cm (Nguyen 4.1.1). A millimetre of tissue then fills about a degree.
DEGREES_A_PIXEL = float(np.degrees(0.3 / 450))
_RISE, _FALL = 1.5, 0.68  # the eye filter's exponents
_MOST_PAIRS = 1000  # all their pictures are held at once, at 1.4 MB a pair
_BATCH = 6  # frames that fit a processor's cache

Filter = str | Callable[[np.ndarray], np.ndarray]


def eye_filter(frequency: ArrayLike, peak: float) -> np.ndarray:
    """The eye's sensitivity E(f) ∝ f^1.5 exp(-c f^0.68), with c set by the `peak`.

    Parameters
    ----------
    frequency, peak
        In cycles a degree.

    Returns
    -------
    array
        0 for a uniform field, and 1 at the peak.

    Examples
    --------
    >>> eye_filter([0, 2, 4, 8], peak=4).round(2)
    array([0.  , 0.81, 1.  , 0.75])
    """
    if not 0 < peak < np.inf:
        raise ValueError(f"the eye filter's peak must be a positive frequency, not {peak}")
    ratio = np.divide(frequency, peak)
    return ratio**_RISE * np.exp(_RISE / _FALL * (1 - ratio**_FALL))


@dataclass(frozen=True, eq=False)
class Look:
    """What the template draws from some pictures, before internal noise.

    Attributes
    ----------
    responses : uᵀ E g for each picture, in dB × degrees. A patch of one square degree that is 1 dB brighter
        gives a matched template a signal of 1.
    pedestal : the root mean square of the mean filtered picture under the template, in dB.
    template : the weights E u that fall on the picture's pixels.
    """

    responses: Trials
    pedestal: float
    template: np.ndarray

    @cached_property
    def signal(self) -> float:
        """The mean response to the malignant lesion less that to the benign one."""
        return float(self.responses.malignant.mean() - self.responses.benign.mean())

    @cached_property
    def speckle(self) -> float:
        """The standard deviation of the response to one lesion, as in Nguyen 2.13."""
        # Each half of the pairs has given up its own mean.
        return float(np.sqrt((self.responses.benign.var(ddof=2) + self.responses.malignant.var(ddof=2)) / 2))


@dataclass(frozen=True)
class Reader:
    """A model of a person. `reader_calibration` finds the values that fit the thesis's B-mode results.

    Parameters
    ----------
    peak : float
        Where the eye filter peaks, in cycles a degree.
    induced : float
        Internal noise as a multiple of the speckle's. A filter that calms the speckle lowers it too.
    constant : float
        Internal noise that no filter changes, in dB × degrees.
    masking : float
        Internal noise for each dB of pedestal, in degrees. It hides a small change in a strong contrast.

    Examples
    --------
    Induced noise as large as the speckle's halves the efficiency.

    >>> from uslab.observers import thesis_system, thesis_task
    >>> seen = look(thesis_task(1, 0.3), thesis_system(), "bmode", [0.7], pairs=8, rng=0)[0.7]
    >>> round((Reader(0.7, induced=1).detectability(seen) / Reader(0.7).detectability(seen)) ** 2, 9)
    0.5
    """

    peak: float
    induced: float = 0.0
    constant: float = 0.0
    masking: float = 0.0

    def __post_init__(self) -> None:
        if not (self.peak > 0 and all(0 <= value < np.inf for value in vars(self).values())):
            raise ValueError(f"the peak must be positive and the noises 0 or more, not {self}")

    def detectability(self, seen: Look) -> float:
        """d_A from the signal, speckle and pedestal of a `look` that was taken at this reader's `peak`."""
        induced = self.induced * seen.speckle
        masking = self.masking * seen.pedestal
        noise = (seen.speckle**2 + induced**2 + self.constant**2 + masking**2) ** 0.5
        return seen.signal / noise if noise else 0.0

    def score(self, task: Task, system: System, image: Filter, *, pairs: int = 200, rng: Seed = 0) -> float:
        """The proportion correct in 2AFC, by Nguyen 2.16. The arguments are those of `look`."""
        seen = look(task, system, image, [self.peak], pairs=pairs, rng=rng)[self.peak]
        return float(special.ndtr(self.detectability(seen) / np.sqrt(2)))


def look(
    task: Task,
    system: System,
    image: Filter,
    peaks: Sequence[float],
    *,
    pairs: int = 200,
    greys: GreyScale = GREYS,
    rng: Seed = 0,
) -> dict[float, Look]:
    """Simulate the pictures of a task, and read them through eye filters.

    Parameters
    ----------
    task, system
        Any, but the task needs a spacing and some background.
    image : {"bmode", "wiener", "iwf"} or function
        The filter before the envelope. A function maps a stack of RF frames to filtered ones.
    peaks : floats
        Of the eye filters, which all see the same pictures.
    pairs : int
        From 4 to 1000. The error of d_A is about 1 / √(2 pairs) of it.
    greys : GreyScale
        Of the display.
    rng : Generator or int
        The same seed gives the same RF frames for every `image`.

    Returns
    -------
    dict
        A `Look` for each peak.

    Examples
    --------
    Halving the variance in Task 1 darkens 7 mm² by 3 dB, so a matched template would get 3 × √7 = 8.

    >>> from uslab.observers import thesis_system, thesis_task
    >>> seen = look(thesis_task(1, 0.5), thesis_system(), "bmode", [0.3], pairs=8, rng=0)[0.3]
    >>> 5 < seen.signal < 8
    True
    """
    envelopes = simulate(task, system, image, pairs=pairs, rng=rng)
    return read(envelopes, task, peaks, greys=greys)


def simulate(task: Task, system: System, image: Filter, *, pairs: int, rng: Seed) -> np.ndarray:
    """Envelopes of both lesions in the same tissue and noise, which makes their mean difference precise.

    Parameters
    ----------
    task, system, image, pairs, rng
        As for `look`.

    Returns
    -------
    (2, pairs, axial, lateral) array
        The benign frames, then the malignant ones.

    Examples
    --------
    >>> same = Task(np.zeros((8, 4)), np.zeros((8, 4)))
    >>> np.array_equal(*simulate(same, System([[1.0]], 20), "bmode", pairs=4, rng=0))
    True
    """
    return envelopes_of(paired_frames(task, system, pairs=pairs, rng=rng), system, image)


def paired_frames(task: Task, system: System, *, pairs: int, rng: Seed) -> np.ndarray:
    """The RF frames behind `simulate`, as (2, pairs, axial, lateral). Several filters can share them."""
    if not 4 <= pairs <= _MOST_PAIRS:
        raise ValueError(f"pairs must be 4 to {_MOST_PAIRS}, not {pairs}")
    rng = np.random.default_rng(rng)
    rf = np.empty((2, pairs, *task.shape), np.float32)
    for first in range(0, pairs, _BATCH):
        batch = rf[:, first : first + _BATCH]
        tissue, noise = rng.standard_normal(batch.shape, np.float32)
        batch[0] = system.echoes(task.benign, tissue, noise)
        batch[1] = system.echoes(task.malignant, tissue, noise)
    return rf


def envelopes_of(rf: np.ndarray, system: System, image: Filter) -> np.ndarray:
    """The envelopes of `paired_frames` after the filter `image`."""
    envelopes = np.empty_like(rf)
    for lesion, first in product((0, 1), range(0, rf.shape[1], _BATCH)):
        batch = np.s_[lesion, first : first + _BATCH]
        if callable(image):
            envelopes[batch] = envelope_image(image(rf[batch]), system, "bmode")
        else:
            envelopes[batch] = envelope_image(rf[batch], system, image)
    return envelopes


def read(
    envelopes: np.ndarray, task: Task, peaks: Sequence[float], *, greys: GreyScale = GREYS
) -> dict[float, Look]:
    """Display envelopes and apply the template. Each half is read with the template learnt from the other.

    Parameters
    ----------
    envelopes : (2, pairs, axial, lateral) array
        From `simulate`.
    task, peaks, greys
        As for `look`.

    Returns
    -------
    dict
        A `Look` for each peak.

    Examples
    --------
    The display sets its own gain, so the reader ignores the scanner's.

    >>> from uslab.observers import thesis_system, thesis_task
    >>> task = thesis_task(1, 0.5)
    >>> envelopes = simulate(task, thesis_system(), "bmode", pairs=4, rng=0)
    >>> round(read(100 * envelopes, task, [1])[1].signal / read(envelopes, task, [1])[1].signal, 3)
    1.0
    """
    pictures = grey_levels(envelopes.reshape(-1, *task.shape), task, greys=greys)
    pictures = pictures.reshape(2, -1, *pictures.shape[1:])
    halves = np.array_split(pictures, 2, axis=1)
    means = [half.mean(axis=1) for half in halves]

    looks = {}
    for peak in peaks:
        responses, pedestals, templates = [], [], []
        for half, (benign, malignant) in zip(halves, reversed(means), strict=True):
            expected = _through_eye(malignant - benign, peak)  # E Δ
            u = expected / (np.linalg.norm(expected) or 1)
            template = _through_eye(u, peak)  # E is symmetric, so uᵀ E g = (E u)ᵀ g
            response = DEGREES_A_PIXEL * np.vecdot(half.reshape(*half.shape[:2], -1), template.ravel())
            responses.append(response - response.mean())  # the two templates need not share an offset
            pedestals.append(np.linalg.norm(u * _through_eye((benign + malignant) / 2, peak)))
            templates.append(template)
        trials = Trials(*np.concatenate(responses, axis=1, dtype=float))
        looks[peak] = Look(trials, float(np.mean(pedestals)), np.mean(templates, axis=0))
    return looks


def _through_eye(picture: np.ndarray, peak: float) -> np.ndarray:
    return fft.irfft2(fft.rfft2(picture) * _eye_gains(*picture.shape, peak), picture.shape)


@lru_cache(maxsize=16)
def _eye_gains(rows: int, columns: int, peak: float) -> np.ndarray:
    frequency = np.hypot(fft.fftfreq(rows, DEGREES_A_PIXEL)[:, None], fft.rfftfreq(columns, DEGREES_A_PIXEL))
    return eye_filter(frequency, peak).astype(np.float32)
