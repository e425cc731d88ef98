"""The heart at a standard size, so that no method depends on the pixels or the margins of its image."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from uslab import imaging
from uslab.frame import KINDS, Frame, check_frame

DISPLAY_RANGE = 50.0  # dB from black to white, assumed for a scanner's grey levels
_SURROUNDINGS = 2.0  # how far a view reaches, over the radius of its heart


@dataclass(frozen=True, eq=False)
class Source:
    """A frame's grey levels, and which of them are `valid`.

    `aspect` is a pixel's (height, width) for an area of 1, so points times `aspect` have true angles.
    `scale` is ``"linear"``, ``"decibels"`` or a scanner's ``"grey"`` levels.
    """

    grey: np.ndarray
    valid: np.ndarray
    aspect: np.ndarray
    scale: str

    @classmethod
    def of(cls, frame: Frame, modality: str) -> "Source":
        check_frame(frame, *KINDS)
        if frame.geometry == "polar":
            raise ValueError("the frame is polar, where a heart is not a ring; scan-convert it first")
        if frame.kind in ("rf", "iq"):
            frame = imaging.envelope(frame)
        # Only the caller knows that a plain picture is an echo, which may have blank corners round a sector.
        is_picture_of_echo = modality == "echo" and frame.kind == "image"
        valid = (frame.replace(kind="bmode") if is_picture_of_echo else frame).valid
        if not valid.any():  # a blank image leaves the clicks to decide
            valid = ~valid
        spacing = np.array(frame.spacing or (1.0, 1.0))
        in_decibels = frame.kind == "bmode" and frame.data[valid].min() < 0
        scale = "linear" if frame.kind == "envelope" else "decibels" if in_decibels else "grey"
        return cls(frame.data, valid, spacing / np.sqrt(spacing.prod()), scale)

    @cached_property
    def box(self) -> np.ndarray:
        """The first and the last (row, column) of the image without its margins."""
        return np.transpose([np.flatnonzero(self.valid.any(axis=axis))[[0, -1]] for axis in (1, 0)])

    @cached_property
    def width(self) -> float:
        """The shorter side of that box, in square pixels."""
        return float(((self.box[1] - self.box[0] + 1) * self.aspect).min())

    @cached_property
    def black(self) -> float:
        return float(self.grey[self.valid].min())


@dataclass(frozen=True, eq=False)
class View:
    """A square `image`, NaN where the frame is blank. Its pixel p is the frame's `corner` + p `pitch`."""

    image: np.ndarray
    corner: np.ndarray
    pitch: np.ndarray

    @property
    def pixel(self) -> float:
        """The side of its pixel, in square pixels of the frame."""
        return float(np.sqrt(self.pitch.prod()))

    @property
    def middle(self) -> np.ndarray:
        return (np.array(self.image.shape) - 1) / 2

    def from_frame(self, points: np.ndarray) -> np.ndarray:
        return (points - self.corner) / self.pitch

    def to_frame(self, points: np.ndarray) -> np.ndarray:
        return self.corner + points * self.pitch


def look_at(source: Source, center: np.ndarray, pixel: float, reach: int) -> View:
    """The grey levels within `reach` new pixels of `center`, each `pixel` times as wide as the frame's."""
    pitch = pixel / source.aspect
    corner = center - reach * pitch
    steps = np.arange(2 * reach + 1)
    rows, down = _interpolator(corner[0] + pitch[0] * steps, pitch[0], source.grey.shape[0])
    columns, across = _interpolator(corner[1] + pitch[1] * steps, pitch[1], source.grey.shape[1])
    valid = source.valid[rows, columns]
    total = down @ (source.grey[rows, columns] * valid) @ across.T
    share = np.outer(down.sum(axis=1), across.sum(axis=1)) if valid.all() else down @ valid @ across.T
    image = np.divide(total, share, out=np.full_like(total, np.nan), where=share > 0.5)
    return View(image, corner, pitch)


def _interpolator(places: np.ndarray, pitch: float, length: int) -> tuple[slice, np.ndarray]:
    """The pixels that `places` on an axis need, and their weights: linear, and widened to shrink smoothly."""
    width = max(pitch, 1)
    needed = np.arange(np.floor(places[0] - width), np.ceil(places[-1] + width) + 1).astype(int)
    weights = np.maximum(1 - np.abs(needed - places[:, None]) / width, 0)
    weights /= weights.sum(axis=1, keepdims=True)
    inside = (needed >= 0) & (needed < length)
    return slice(max(needed[0], 0), max(needed[-1] + 1, 0)), weights[:, inside]


def without_gain(image: np.ndarray, scale: str, modality: str) -> np.ndarray:
    """A linear envelope of mean 1 for echo, and otherwise grey levels from 0 to 1. NaN stays NaN."""
    if np.isnan(image).all():
        return image
    low, high = np.nanmin(image), np.nanmax(image)
    if high - low <= 1e-9 * abs(high):  # flat, but for the rounding of the interpolation
        return 0 * image + 1
    if modality != "echo":
        return (image - low) / (high - low)
    if scale != "linear":
        decibels = (image - high) * (1 if scale == "decibels" else DISPLAY_RANGE / (high - low))
        image = 10 ** (decibels / 20)
    return image / np.nanmean(image)


def filled(image: np.ndarray) -> np.ndarray:
    """An image whose NaNs take the nearest grey level, so that a blank makes no edge."""
    blank = np.isnan(image)
    if blank.all():
        return np.ones_like(image)
    if not blank.any():
        return image
    nearest = ndimage.distance_transform_edt(blank, return_distances=False, return_indices=True)
    return image[tuple(nearest)]


def blurred(image: np.ndarray, blur: float) -> np.ndarray:
    """A Gaussian blur that neither spreads NaNs nor fills them."""
    return np.where(np.isnan(image), np.nan, ndimage.gaussian_filter(filled(image), blur, truncate=2.5))


def heart_view(source: Source, center: np.ndarray, radius: float, modality: str, standard: float) -> View:
    """A heart of this `radius` on the frame, at the `standard` radius and `without_gain`."""
    view = look_at(source, center, radius / standard, round(_SURROUNDINGS * standard))
    return replace(view, image=without_gain(view.image, source.scale, modality))
