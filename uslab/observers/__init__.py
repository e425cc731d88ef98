"""Ideal and model observers of breast lesions, and the filters that follow from them (Nguyen 2009)."""

from uslab.observers.exact import OBSERVERS, Performance, performance
from uslab.observers.filters import envelope_image, iterative_wiener, printed_iterative_wiener, speckle_size
from uslab.observers.ideal import (
    ideal_series,
    ideal_statistic,
    oracle_filter,
    power_series,
    smith_wagner,
    wiener_filter,
)
from uslab.observers.model import System, Task
from uslab.observers.monte_carlo import Trials, detectability, proportion_interval, responses, two_afc
from uslab.observers.sweeps import sweep
from uslab.observers.tasks import task_from_masks, thesis_system, thesis_task

__all__ = [
    "OBSERVERS",
    "Performance",
    "System",
    "Task",
    "Trials",
    "detectability",
    "envelope_image",
    "ideal_series",
    "ideal_statistic",
    "iterative_wiener",
    "oracle_filter",
    "performance",
    "power_series",
    "printed_iterative_wiener",
    "proportion_interval",
    "responses",
    "smith_wagner",
    "speckle_size",
    "sweep",
    "task_from_masks",
    "thesis_system",
    "thesis_task",
    "two_afc",
    "wiener_filter",
]
