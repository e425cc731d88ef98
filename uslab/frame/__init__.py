"""An image that knows its processing stage, its geometry and which of its samples are echoes.

`cleaning` takes out of RF and IQ what the recording put in: offset, clutter and clipping.
"""

from collections.abc import Collection
from dataclasses import KW_ONLY, dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from uslab.frame._blanks import bounding_box as bounding_box
from uslab.frame._blanks import find_blanks

KINDS = ("rf", "iq", "envelope", "bmode", "image")
SOUND_SPEED = 1540.0
_LOWEST_ULTRASOUND = 20e3


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise a ValueError that lists the choices unless `value` is one of them."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def check_positive(name: str, value: float | None) -> None:
    """Raise a ValueError unless `value` is None or a positive, finite number."""
    if value is not None and not (isinstance(value, int | float | np.number) and 0 < value < np.inf):
        raise ValueError(f"{name} must be a positive number, not {value!r}")


def check_range(name: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Raise a ValueError unless low <= value <= high; the unit tells millimetres from metres."""
    if not low <= value <= high:
        raise ValueError(f"{name} must lie between {low:g} and {high:g} {unit}".strip() + f", not {value}")


def check_count(name: str, value: int, limit: int) -> None:
    """Raise a ValueError unless `value` is a whole number from 1 to `limit`."""
    if not isinstance(value, Integral) or not 1 <= int(value) <= limit:
        raise ValueError(f"{name} must be a whole number from 1 to {limit}, not {value!r}")


def finite_array(name: str, values: Any) -> np.ndarray:
    """Return `values` as native floating point, or raise a ValueError that says why not.

    Single precision stays single. Integers become double, so that squaring cannot overflow.
    """
    array = np.asarray(values)
    if array.dtype.kind not in "buifc":
        raise ValueError(f"{name} must hold numbers, not {array.dtype}")
    if array.size == 0:
        raise ValueError(f"{name} is empty")
    precision = np.result_type(array.dtype, np.float32) if array.dtype.kind in "fc" else np.float64
    array = array.astype(precision, copy=False)
    if not np.isfinite(array).all():
        raise ValueError(f"{name} holds {np.count_nonzero(~np.isfinite(array))} NaN or infinite values")
    return array


@dataclass(frozen=True, eq=False)
class Frame:
    """One ultrasound frame, or a stack of them, in SI units.

    Parameters
    ----------
    data : (axial, lateral) or (frame, axial, lateral) array
        Made read-only, and copied unless it is so already. Complex for ``"iq"`` and real otherwise.
    kind : {"rf", "iq", "envelope", "bmode", "image"}
        ``"bmode"`` is log-compressed: decibels below the peak, or a scanner's grey levels.
    spacing : (axial, lateral), optional
        Metres a pixel; one number means square pixels. None stays unknown.
    sampling_frequency, center_frequency : float, optional
        Rows a second, and the pulse's frequency, in Hz.
    origin : (axial, lateral)
        Where the first sample lies, in the units of `spacing`.
    geometry : {"cartesian", "polar"}
        In a polar frame, the lateral `spacing` and `origin` are angles in radians.
    carrier : float, optional
        For IQ: the frequency that demodulation removed, in cycles a row.
    sound_speed : float
        In m/s. It converts between depth and time.
    assumed : tuple of str
        What a reader had to assume about the file, in sentences for the user.
    valid : boolean array, or True
        Where the samples are echoes; it always reads back in the shape of `data`. Left out, it is False for
        constant margins, dead lines, dropouts, the corners of a sector, and what a masked array hides. The
        zeros of a sparse reflectivity, of a cyst or of an MRI's background are data.
    clean : bool
        True says that RF or IQ has no offset, clutter or clipping, so that no step looks for them.
    uninterpolated : array, optional
        For a scan-converted envelope: the nearest sample to each pixel. Fits use it, since interpolation
        averages speckle and would raise its shape.

    Examples
    --------
    >>> counts = np.random.default_rng(0).integers(0, 256, (100, 20))
    >>> counts[:, 3] = 128  # a dead line
    >>> np.flatnonzero(~Frame(counts, "rf").valid.any(axis=0))
    array([3])
    """

    data: np.ndarray = field(repr=False)
    kind: str
    spacing: tuple[float, float] | None = None
    sampling_frequency: float | None = None
    center_frequency: float | None = None
    _: KW_ONLY
    origin: tuple[float, float] = (0.0, 0.0)
    geometry: str = "cartesian"
    carrier: float | None = None
    sound_speed: float = SOUND_SPEED
    assumed: tuple[str, ...] = ()
    valid: Any = field(default=None, repr=False)
    clean: bool = False
    uninterpolated: np.ndarray | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        check_choice("kind", self.kind, KINDS)
        check_choice("geometry", self.geometry, ("cartesian", "polar"))
        data = finite_array("the frame", _without_hidden_nans(self.data))
        if data.flags.writeable or not (data.flags.owndata and data.flags.c_contiguous):
            data = data.copy()
        if data.ndim not in (2, 3):
            raise ValueError(f"a frame is (axial, lateral), or a stack of those, not shape {data.shape}")
        if np.iscomplexobj(data) != (self.kind == "iq"):
            raise ValueError(f"kind 'iq' is complex and all others are real; got {self.kind!r}, {data.dtype}")
        if self.kind == "envelope" and data.min() < 0:
            raise ValueError("an envelope cannot be negative; is this 'rf' or 'bmode'?")
        data.flags.writeable = False
        valid = self.valid
        if valid is None:
            valid = ~(find_blanks(data, self.kind) | np.ma.getmask(self.data))
        object.__setattr__(self, "data", data)
        object.__setattr__(self, "valid", _checked_valid(valid, data.shape))
        object.__setattr__(self, "origin", _pair("origin", self.origin))
        if self.spacing is not None:
            object.__setattr__(self, "spacing", check_spacing(self.spacing))
        for name in ("sampling_frequency", "center_frequency"):
            value = getattr(self, name)
            if value is not None and not _LOWEST_ULTRASOUND <= value < np.inf:
                raise ValueError(f"{name} = {value} Hz is not ultrasound; give it in Hz, not MHz")
        if not 0 < self.sound_speed < np.inf:
            raise ValueError(f"sound_speed must be positive, in m/s, not {self.sound_speed}")

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of `data`."""
        return self.data.shape

    @property
    def row_rate(self) -> float | None:
        """Rows a second: the sampling frequency, or else what the axial spacing implies."""
        if self.sampling_frequency is None and self.spacing is not None:
            return self.sound_speed / (2 * self.spacing[0])
        return self.sampling_frequency

    @property
    def demodulation_frequency(self) -> float | None:
        """The `carrier` in Hz, where both it and the row rate are known."""
        return None if self.carrier is None or self.row_rate is None else self.carrier * self.row_rate

    def replace(self, **changes: Any) -> "Frame":
        """Return a copy with some fields changed.

        Unless it is given, `valid` follows new `data`: a slice, flip or transpose of this frame's data takes
        its part of the mask along, and other data of the same shape keeps the mask and adds its own blanks.
        Data of another shape is examined afresh. New data is not `clean` unless that is given too.
        """
        if "data" in changes:
            changes = {"clean": False, "uninterpolated": None, **changes}
        if "valid" in changes or not {"data", "kind"} & changes.keys():
            return replace(self, **changes)
        if (followed := self._valid_of_view(changes.get("data"))) is not None:
            return replace(self, **changes, valid=followed)
        new = replace(self, **changes, valid=None)
        if new.shape != self.shape:
            return new
        # What looked blank before, and was declared an echo all the same, stays one.
        valid = (
            self.valid if new.valid.all() else self.valid & (new.valid | find_blanks(self.data, self.kind))
        )
        object.__setattr__(new, "valid", _checked_valid(valid, new.shape))
        return new

    def _valid_of_view(self, view: Any) -> np.ndarray | None:
        """`valid` as seen through the same window as `view`, if that is a view of `data`."""
        if type(view) is not np.ndarray or view.base is not self.data or view.dtype != self.data.dtype:
            return None
        start = (view.ctypes.data - self.data.ctypes.data) // view.itemsize
        steps = [stride // view.itemsize for stride in view.strides]
        return np.ndarray(view.shape, bool, np.ascontiguousarray(self.valid).data, start, steps)


def check_frame(frame: object, *kinds: str, stack: bool = False) -> None:
    """Raise a ValueError unless `frame` is a Frame of one of `kinds`, and single unless `stack`."""
    if not isinstance(frame, Frame):
        raise ValueError(f"expected a Frame, not {type(frame).__name__}; wrap it as uslab.Frame(data, kind)")
    if frame.kind not in kinds:
        raise ValueError(f"this needs a frame of kind {' or '.join(map(repr, kinds))}, not {frame.kind!r}")
    if frame.data.ndim == 3 and not stack:
        raise ValueError(f"this needs one frame, not a stack of {frame.shape[0]}")


def sealed(data: np.ndarray) -> np.ndarray:
    """Make a new array read-only, so that a Frame takes it without a copy."""
    data.flags.writeable = False
    return data


def check_spacing(value: Any) -> tuple[float, float]:
    """Return one pixel size, or two, as (axial, lateral), or raise a ValueError unless they are positive."""
    spacing = _pair("spacing", value)
    if min(spacing) <= 0:
        raise ValueError(f"spacing must be positive, not {spacing}")
    return spacing


def _without_hidden_nans(data: Any) -> Any:
    """The data of a masked array, with zero for what is both masked and not finite."""
    if not np.ma.is_masked(data):
        return data
    return np.where(data.mask & ~np.isfinite(data.data), 0, data.data)


def _checked_valid(valid: Any, shape: tuple[int, ...]) -> np.ndarray:
    """A read-only boolean array of this `shape`, which takes no memory if it is True everywhere."""
    mask = np.asarray(valid)
    if mask.shape not in ((), shape, shape[-2:]):
        raise ValueError(f"valid has shape {mask.shape}, and the frame {shape}")
    if mask.dtype != bool and not np.isin(mask, (0, 1)).all():
        raise ValueError("valid must hold only True and False")
    return np.broadcast_to(True if mask.all() else mask.astype(bool), shape)


def _pair(name: str, value: Any) -> tuple[float, float]:
    numbers = finite_array(name, value)
    if numbers.shape not in ((), (2,)):
        raise ValueError(f"{name} is (axial, lateral), not {value!r}")
    axial, lateral = np.broadcast_to(numbers, 2)
    return float(axial), float(lateral)
