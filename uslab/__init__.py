"""Ultrasound speckle, deconvolution, segmentation and ideal observers, after two theses.

Subpackages load on first use, so that ``import uslab`` is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from uslab.frame import Frame
    from uslab.io import load, save

__all__ = ["Frame", "load", "save"]

_HOMES = {"Frame": "frame", "load": "io", "save": "io"}
_SUBPACKAGES = (
    "acoustics",
    "classification",
    "datasets",
    "imaging",
    "io",
    "linear",
    "observers",
    "phantoms",
    "plots",
    "restoration",
    "segmentation",
    "speckle",
    "widgets",
    "workbook",
)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"uslab.{_HOMES[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"uslab.{name}")
    raise AttributeError(f"module 'uslab' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
