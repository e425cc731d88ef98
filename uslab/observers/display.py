"""What a reader is shown: a square of log-compressed grey levels (Nguyen 4.1.2).

People and the model of a reader get their pictures here, so that both look at the same thing.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import sparse

from uslab.frame import Frame
from uslab.observers.filters import envelope_image
from uslab.observers.model import Seed, System, Task

PIXELS, PIXEL = 300, 0.04e-3  # the thesis's picture: 12 mm square
_MARGIN = 1.15  # a large lesion keeps some background around it


@dataclass(frozen=True)
class GreyScale:
    """How echoes become grey. The thesis does not say.

    Parameters
    ----------
    dynamic_range : float
        From white to black, in dB. The default puts black under the noise.
    headroom : float
        From white to the background's mean power, in dB. The default clips almost no speckle.
    """

    dynamic_range: float = 50.0
    headroom: float = 10.0

    def __post_init__(self) -> None:
        if not 0 <= self.headroom < self.dynamic_range < np.inf:
            raise ValueError(f"the headroom must lie between 0 and the dynamic range, not {self}")


GREYS = GreyScale()  # of the experiment; answer files stand for it


def grey_levels(envelopes: np.ndarray, task: Task, *, greys: GreyScale = GREYS) -> np.ndarray:
    """Resample envelopes about the centre of the task's grid, and compress them to dB below white.

    Parameters
    ----------
    envelopes : (frame, axial, lateral) array
        They share one gain, set by their background, so that brightness is no cue.
    task : Task
        It gives the spacing, and the background: wherever neither hypothesis has a lesion.
    greys : GreyScale

    Returns
    -------
    (frame, 300, 300) array
        From ``-greys.dynamic_range`` to 0. The square grows if the lesions differ beyond it, and what
        lies outside the grid is black.

    Examples
    --------
    >>> task = Task(np.zeros((64, 64)), np.zeros((64, 64)), spacing=(0.2e-3, 0.2e-3))
    >>> np.unique(grey_levels(np.full((1, 64, 64), 7.0), task).round(3))
    array([-10.], dtype=float32)
    """
    if task.spacing is None:
        raise ValueError("the task needs a spacing to be shown to scale")
    outside = (task.benign == 0) & (task.malignant == 0)
    if not outside.any():
        raise ValueError("the task needs some background, where both maps are 0, to set the display's gain")
    power = np.einsum("fij,fij->ij", envelopes, envelopes) / len(envelopes)
    background = np.sqrt(power[outside].mean())
    white = background * 10 ** (greys.headroom / 20)

    from_centre = np.abs(np.argwhere(task.difference) - np.subtract(task.shape, 1) / 2) * task.spacing
    pixels = max(PIXELS, round(2 * _MARGIN * from_centre.max(initial=0) / PIXEL))
    down = sparse.csr_array(_interpolation(task.shape[0], task.spacing[0], pixels))
    across = _interpolation(task.shape[1], task.spacing[1], pixels)
    black = 10 ** (-greys.dynamic_range / 20)
    pictures = np.empty((len(envelopes), pixels, pixels), np.float32)
    for picture, envelope in zip(pictures, envelopes, strict=True):  # one at a time stays in the cache
        square = down @ (envelope / white).astype(np.float32) @ across.T
        picture[:] = 20 * np.log10(square.clip(black, 1))
    return pictures


def render_pair(task: Task, system: System, image: str, *, rng: Seed) -> Frame:
    """A benign and a malignant lesion, each in its own tissue and noise, as they are shown.

    Parameters
    ----------
    task, system
        What is imaged, and by what.
    image : {"bmode", "wiener", "iwf"}
        The filter before the envelope.
    rng : Generator or int
        The same seed gives the same RF frames for every `image`.

    Returns
    -------
    Frame
        A stack of two pictures of `grey_levels`, the benign one first.

    Examples
    --------
    >>> from uslab.observers import thesis_system, thesis_task
    >>> benign, malignant = render_pair(thesis_task(1, 0.9), thesis_system(), "wiener", rng=0).data
    >>> bool(malignant[130:170, 130:170].mean() < benign[130:170, 130:170].mean() - 5)
    True
    """
    # The seed in an answer file stands for these very draws, so their order and type must never change.
    white = np.random.default_rng(rng).standard_normal((2, 2, *task.shape), np.float32)
    rf = system.echoes(np.stack([task.benign, task.malignant]), white[:, 0], white[:, 1])
    return Frame(grey_levels(envelope_image(rf, system, image), task), "bmode", (PIXEL, PIXEL))


@lru_cache(maxsize=8)
def _interpolation(count: int, step: float, pixels: int) -> np.ndarray:
    """The matrix of linear interpolation, from `count` samples `step` metres apart to centred pixels."""
    places = (count - 1) / 2 + (np.arange(pixels) - (pixels - 1) / 2) * PIXEL / step
    return np.maximum(1 - np.abs(places[:, None] - np.arange(count)), 0).astype(np.float32)
