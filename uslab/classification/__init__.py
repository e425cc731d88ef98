"""Telling concentrations of scatterers apart: the study of Alessandrini chapter 5, and sounder features."""

from uslab.classification.concentration import (
    SOUND_FEATURES,
    Concentration,
    concentration_features,
    estimate_concentration,
)
from uslab.classification.features import FEATURES, thesis_features
from uslab.classification.ranking import bootstrap, forward_selection, mahalanobis
from uslab.classification.study import COLUMNS, TASKS, acquire, each, measure, restore, restore_all
from uslab.classification.trials import (
    Classifier,
    Errors,
    classification_error,
    frame_split,
    random_split,
    run_trial,
)

__all__ = [
    "COLUMNS",
    "FEATURES",
    "SOUND_FEATURES",
    "TASKS",
    "Classifier",
    "Concentration",
    "Errors",
    "acquire",
    "bootstrap",
    "classification_error",
    "concentration_features",
    "each",
    "estimate_concentration",
    "forward_selection",
    "frame_split",
    "mahalanobis",
    "measure",
    "random_split",
    "restore",
    "restore_all",
    "run_trial",
    "thesis_features",
]
