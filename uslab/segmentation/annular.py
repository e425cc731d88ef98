"""The myocardium method of Alessandrini chapter 8: a localized level set under a shape prior (eq. 8.21)."""

from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np

from uslab.frame import check_choice, finite_array
from uslab.segmentation import engine
from uslab.segmentation.ellipse import Ellipse
from uslab.segmentation.energies import RegionForce, saturate
from uslab.segmentation.engine import Band, Evolution, Force
from uslab.segmentation.learned import LearnedShape, register
from uslab.segmentation.priors import Annulus, ShapeForce, collision_force
from uslab.segmentation.start import Start

_MARGIN = 16  # Pixels round the start that the contour and its discs may use.


@dataclass(frozen=True)
class Settings:
    """The options of `evolve_wall`. Lengths are in pixels.

    `model` and `radius` go to `energies.RegionForce`. `prior_weight` is α, `collision_weight` β and
    `collision_radius` R. `smoothing` is the λ of eq. 8.7, which the thesis does not give, as a share of the
    largest data force. `tether` is ours: a pull back to the start for each pixel strayed, so that the contour
    rests where the image says nothing.

    `scaling` says how forces in different units are added: as they are (``"none"``, eq. 8.21), each over its
    ``"maximum"``, or with the data force ``"saturated"`` at 1, from about `knee` times its mean.
    """

    model: str
    radius: float | None
    prior_weight: float
    collision_weight: float = 0.0
    collision_radius: float = 4.0
    smoothing: float = 0.6
    tether: float = 0.075
    scaling: str = "saturated"
    knee: float = 1.0
    max_steps: int = 90

    def __post_init__(self) -> None:
        check_choice("scaling", self.scaling, ("saturated", "maximum", "none"))
        for name in ("prior_weight", "collision_weight", "smoothing", "tether", "knee"):
            if not 0 <= getattr(self, name) < np.inf:
                raise ValueError(f"{name} must be zero or positive, not {getattr(self, name)}")
        if not 1 < self.collision_radius < np.inf:
            raise ValueError(f"collision_radius must be over 1 pixel, not {self.collision_radius}")


REPAIRED = {
    "echo": Settings("bhattacharyya", 10, 0.2, smoothing=0.75, tether=0.15),
    "mri": Settings("dark-inside", 7, 0.35, collision_weight=1.3, knee=2),
    "photo": Settings("chan-vese", 10, 0.35, collision_weight=1.3),
}
_printed = partial(Settings, radius=10, smoothing=0.2, tether=0, scaling="none")
PRINTED = {
    "echo": _printed("bhattacharyya", prior_weight=1.2),
    "mri": _printed("chan-vese", prior_weight=0.8, collision_weight=0.4),
    "photo": _printed("chan-vese", prior_weight=0.8),
}


def evolve_wall(
    image: np.ndarray,
    start: Start,
    modality: str = "echo",
    *,
    prior: str | LearnedShape = "annular",
    printed: bool = False,
    use_image: bool = True,
    keep: bool = False,
    **options: Any,
) -> Evolution:
    """Move both borders of a wall from `start`, as one level set that is negative in the wall.

    `image` has square pixels and any gain; for echo it is the linear envelope. `prior` is ``"annular"`` (two
    ellipses), ``"none"``, or Chen's shape from `learned.learn_shape`. `printed` selects the thesis's terms
    and weights, `PRINTED`, in place of `REPAIRED`, and `options` override single `Settings`. The result is
    the raw level set, which may hold gaps and islands; `segment_myocardium` makes one ring of it.

    Examples
    --------
    >>> from uslab.segmentation import six_point_start
    >>> wall = np.abs(np.hypot(*(np.indices((61, 61)) - 30.0)) - 17) < 4
    >>> start = six_point_start([*Ellipse((31, 29), (23, 22)).contour(5), (30, 44)], wall.shape)
    >>> found = evolve_wall(1.0 - wall, start, "mri")
    >>> found.converged, bool(np.mean((found.phi < 0) == wall) > 0.98)
    (True, True)
    """
    check_choice("modality", modality, REPAIRED)
    if not isinstance(prior, LearnedShape):
        check_choice("prior, unless it is a LearnedShape,", prior, ("annular", "none"))
    for name in options:
        check_choice("a level-set option", name, [field.name for field in fields(Settings)])
    settings = replace((PRINTED if printed else REPAIRED)[modality], **options)
    image = finite_array("the image", image)
    if image.shape != start.mask.shape:
        raise ValueError(f"the image has shape {image.shape}, and the start {start.mask.shape}")

    corner = np.maximum(start.epicardium.min(axis=0) - _MARGIN, 0).astype(int)
    window = tuple(map(slice, corner, (start.epicardium.max(axis=0) + _MARGIN + 1).astype(int)))
    contours = [start.endocardium - corner, start.epicardium - corner]
    home = engine.signed_distance(contours, start.mask[window], reach=10)
    # Chan-Vese as printed depends on the image's units, which the thesis does not give. We take 8 bits.
    grey = image[window] * (255 / (np.abs(image).max() or 1))

    ellipses = Annulus(Ellipse.fit(contours[0]), Ellipse.fit(contours[1]))
    # Five clicks placed the epicardium, and only one the endocardium, which the image shows better.
    inner_half = np.greater(*ellipses.distances(np.moveaxis(np.indices(home.shape), 0, -1)))
    tether = settings.tether * np.where(inner_half, 0.1, 1)

    data, unit = _data_force(grey if use_image else np.ones_like(grey), home, settings)
    collision = partial(collision_force, radius=settings.collision_radius, printed=printed)
    terms: list[tuple[float, Force]] = [(1, data), (settings.collision_weight, collision)]
    if isinstance(prior, LearnedShape):
        posed = register(prior.placed_on(contours[1]), np.vstack(contours)).shape
        terms.append((settings.prior_weight, ShapeForce(posed)))
    elif prior == "annular":
        terms.append((settings.prior_weight, ShapeForce(replace(ellipses, printed=printed))))

    def force(band: Band) -> np.ndarray:
        strayed = band.of(home) - band.of(band.phi)
        total = unit * (settings.smoothing * band.curvature + band.of(tether) * strayed)
        for weight, term in terms:
            if weight:
                value = term(band)
                largest = np.abs(value).max() if settings.scaling == "maximum" else 1
                total += value * (weight / (largest or 1))
        return total

    # An explicit step is stable only if it is shorter than the stiffest term allows.
    stiffness = max(0.6, settings.smoothing, settings.prior_weight, settings.tether)
    time_step = 0.45 / stiffness if settings.scaling == "saturated" else None
    found = engine.evolve(home, force, time_step=time_step, max_steps=settings.max_steps, keep=keep)

    def paste(phi: np.ndarray) -> np.ndarray:
        whole = np.full(image.shape, engine.REACH)
        whole[window] = phi
        return whole

    return replace(found, phi=paste(found.phi), snapshots=tuple(map(paste, found.snapshots)))


def _data_force(image: np.ndarray, phi: np.ndarray, settings: Settings) -> tuple[Force, float]:
    """f of eq. 8.7, and the size that it reaches once scaled."""
    region = RegionForce(image, settings.model, radius=settings.radius)
    if settings.scaling == "saturated":
        return saturate(region, phi, knee=settings.knee), 1.0
    if settings.scaling == "maximum":
        return region, 1.0
    # Eq. 8.7 integrates I(x), a constant, along the contour in the disc: about one diameter.
    length = 2 * settings.radius if settings.radius else 1
    return lambda band: length * region(band), length * np.abs(region(Band(phi))).max() or 1.0
