"""Classify regions by LDA and an SVM (Alessandrini 5.2.4 and 5.2.5)."""

from dataclasses import dataclass

import numpy as np
from joblib import Parallel
from numpy.typing import ArrayLike
from scipy import stats
from sklearn import config_context
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

from uslab.classification.tuning import tune
from uslab.cluster import job
from uslab.frame import check_choice, check_count, finite_array

_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Classifier:
    """A projection onto two discriminants (one, for two classes) and the SVM that divides them."""

    lda: LinearDiscriminantAnalysis
    svm: SVC

    def predict(self, features: np.ndarray) -> np.ndarray:
        """The class of each row of (region, feature)."""
        return self.svm.predict(self.lda.transform(features))


@dataclass(frozen=True, eq=False)
class Errors:
    """Shares of test regions put in the wrong class: in each trial, and as (class, frame).

    `training` is the share of the trials' variance that stands for other training regions. Subtracting two
    results on the same frames gives their paired difference.
    """

    by_trial: np.ndarray
    by_frame: np.ndarray
    training: float = 0.0
    lowest: float = 0.0

    @property
    def mean(self) -> float:
        """The classification error."""
        return float(self.by_frame.mean())

    @property
    def deviation(self) -> float:
        """The standard deviation over trials, as in Table 5.3. It describes the splits, not new frames."""
        return float(self.by_trial.std())

    @property
    def interval(self) -> tuple[float, float]:
        """A 95 % interval for `mean` on new frames: their scatter within each class, and `training`'s."""
        classes, frames = self.by_frame.shape
        testing = self.by_frame.var(axis=1, ddof=1).mean() / self.by_frame.size
        spread = np.sqrt(testing + self.training * self.by_trial.var())
        margin = float(stats.t.ppf(0.975, classes * (frames - 1)) * spread)
        return max(self.mean - margin, self.lowest), min(self.mean + margin, 1.0)

    def __sub__(self, other: "Errors") -> "Errors":
        # Trials pair off if they are as many; otherwise each meets every other.
        theirs = other.by_trial if len(other.by_trial) == len(self.by_trial) else other.by_trial[:, None]
        training = max(self.training, other.training)
        return Errors(np.ravel(self.by_trial - theirs), self.by_frame - other.by_frame, training, lowest=-1.0)


def train(features: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> Classifier:
    """Fit LDA and an RBF SVM to (region, feature), choosing C and γ by cross-validation over `folds`.

    >>> features = np.array([[0.0], [1], [2], [3], [10], [11], [12], [13]])
    >>> train(features, np.repeat([0, 1], 4), np.arange(8) % 2).predict([[1.5], [11.5]])
    array([0, 1])
    """
    lda = LinearDiscriminantAnalysis(n_components=min(2, len(set(labels)) - 1, features.shape[1]))
    # Checking the same arrays again and again would outweigh a small fit.
    with config_context(assume_finite=True, skip_parameter_validation=True):
        plane = lda.fit_transform(features, labels)
        cost, gamma = tune(plane, labels, folds)
        return Classifier(lda, SVC(C=cost, gamma=gamma, random_state=0).fit(plane, labels))


def random_split(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """The fold of each (class, frame, region): half of every frame trains, and the rest, marked -1, tests.

    >>> np.sort(random_split((7, 3, 6), np.random.default_rng(0))[0, 0])
    array([-1, -1, -1,  0,  1,  2])
    """
    order = rng.permuted(np.broadcast_to(np.arange(shape[2]), shape[:3]), axis=2)
    return np.where(order < shape[2] // 2, (order + np.arange(shape[1])[:, None]) % _FOLDS, -1)


def frame_split(shape: tuple[int, ...], left_out: int) -> np.ndarray:
    """As `random_split`, but one whole frame of each class tests. Tuning leaves frames out too, if it can.

    >>> frame_split((7, 3, 48), left_out=1)[0, :, 0]
    array([ 0, -1,  2])
    """
    _, frame, region = np.indices(shape[:3])
    return np.where(frame == left_out, -1, frame if shape[1] > 2 else region % 2)


def run_trial(features: np.ndarray, folds: np.ndarray) -> tuple[Classifier, np.ndarray]:
    """Train on the regions that have a fold. Returns the classifier, and which test regions it got wrong.

    `features` is (class, frame, region, feature); `folds` and the mistakes are (class, frame, region).

    >>> features = np.random.default_rng(0).normal(size=(2, 3, 10, 4)) + np.reshape([0, 20], (2, 1, 1, 1))
    >>> features[0, 1, 5] += 20  # one test region looks like the other class
    >>> np.argwhere(run_trial(features, frame_split(features.shape, 1))[1])
    array([[0, 1, 5]])
    """
    labels, training = np.indices(folds.shape)[0], folds >= 0
    classifier = train(features[training], labels[training], folds[training])
    wrong = np.zeros(folds.shape, bool)
    wrong[~training] = classifier.predict(features[~training]) != labels[~training]
    return classifier, wrong


def classification_error(
    features: ArrayLike, *, split: str = "frame", trials: int = 20, rng: np.random.Generator | int = 0
) -> Errors:
    """How often LDA and an SVM, tuned on training regions alone, put a region in the wrong class.

    Parameters
    ----------
    features : (class, frame, region, feature) array
    split : {"frame", "random"}
        ``"frame"`` leaves out each frame in turn. ``"random"`` is the thesis's: `trials` random halves.
        It trains and tests on the same frames, so whatever marks a frame can pass for its class.

    Examples
    --------
    >>> noise = np.random.default_rng(0).normal(size=(2, 3, 10, 4))
    >>> classification_error(noise + np.reshape([0, 20], (2, 1, 1, 1))).mean
    0.0
    """
    check_choice("split", split, ("frame", "random"))
    values = finite_array("the features", features)
    if values.ndim != 4 or min(values.shape[:3]) < 2:
        raise ValueError(
            "features must be (class, frame, region, feature), with at least two classes, frames and "
            f"regions, not shape {values.shape}"
        )
    if not np.ptp(values, axis=(1, 2)).any():
        raise ValueError("LDA needs features that vary within a class, and these are constant")
    check_count("trials", trials, 100_000)
    if split == "frame":
        splits = [frame_split(values.shape, frame) for frame in range(values.shape[1])]
    else:
        splits = [random_split(values.shape, each) for each in np.random.default_rng(rng).spawn(trials)]
    wrong = np.array([wrong for _, wrong in Parallel()(job(run_trial, values, f) for f in splits)])
    tested = np.array(splits) < 0
    by_trial = wrong.sum((1, 2, 3)) / tested.sum((1, 2, 3))
    # New frames would also move the LDA plane, and all frames' errors with it. Random trials differ by that
    # and, about as much, by their test regions. A frame that is left out once trains in all other trials.
    training = 1 / 2 if split == "random" else 1 / (len(splits) - 1)
    return Errors(by_trial, wrong.sum((0, 3)) / tested.sum((0, 3)), training)
