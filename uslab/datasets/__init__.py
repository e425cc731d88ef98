"""Public data that stands in for the theses' own. `fetch` downloads it; the loaders never do."""

from uslab.datasets.download import SETS, DataSet, available, fetch, folder
from uslab.datasets.loaders import (
    Heart,
    Lesion,
    beef,
    breast_lesions,
    echo_short_axis,
    mouse_liver,
    sunnybrook,
)

__all__ = [
    "SETS",
    "DataSet",
    "Heart",
    "Lesion",
    "available",
    "beef",
    "breast_lesions",
    "echo_short_axis",
    "fetch",
    "folder",
    "mouse_liver",
    "sunnybrook",
]
