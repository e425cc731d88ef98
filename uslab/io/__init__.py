"""A researcher's own files: frames, masks and typed tables. Each format's library loads on first use."""

from uslab.io.cases import Case, read_cases
from uslab.io.frames import load, save
from uslab.io.masks import load_mask, mask_suffix, save_mask
from uslab.io.tables import read_points, read_table

__all__ = [
    "Case",
    "load",
    "load_mask",
    "mask_suffix",
    "read_cases",
    "read_points",
    "read_table",
    "save",
    "save_mask",
]
