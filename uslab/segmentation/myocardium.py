"""From a frame and a few clicks to the wall of the left ventricle."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from uslab.frame import Frame, check_choice
from uslab.segmentation import _clicks, ring
from uslab.segmentation._cavity import find_ventricle
from uslab.segmentation._evidence import APPEARANCES, MODALITIES, Appearance
from uslab.segmentation._view import Source, View, filled, heart_view, without_gain
from uslab.segmentation.annular import evolve_wall
from uslab.segmentation.metrics import cavity
from uslab.segmentation.radial import RadialWall, search_wall
from uslab.segmentation.start import Start, six_point_start

METHODS = ("radial", "level-set")
_SMALLEST_IMAGE = 8  # px


@dataclass(frozen=True, eq=False)
class Segmentation:
    """One closed ring on the frame's own grid.

    `mask` is the wall, and `start` the wall from six points alone, or the circles first guessed around one.
    `endocardium` and `epicardium` are (n, 2) closed contours in (row, column) pixels, with the first point
    not repeated. Only the radial method gives `band`, the (2, n) standard deviation in pixels of each of
    their points along its ray. `trust` is the image's share of the answer, from 0 to 1; the level set has one
    only on echo. `history` is the level set's, or how far each radial pass moved the contours.
    `inner_click` is the index of the one of six points that was taken to be on the endocardium.
    """

    mask: np.ndarray
    start: np.ndarray
    endocardium: np.ndarray
    epicardium: np.ndarray
    band: np.ndarray | None
    trust: float | None
    converged: bool
    history: Any
    inner_click: int | None


def prepare(frame: Frame, modality: str) -> np.ndarray:
    """The image that the methods see, free of gain: a linear envelope of mean 1 for echo, else 0 to 1.

    A B-mode frame with negative values is taken to be in dB. A scanner's grey levels are taken to span 50 dB.

    Examples
    --------
    >>> prepare(Frame(np.array([[-20.0, 0]]), "bmode"), "echo").round(2)
    array([[0.18, 1.82]])
    """
    check_choice("modality", modality, MODALITIES)
    source = Source.of(frame, modality)
    return without_gain(np.asarray(source.grey, float), source.scale, modality)


def segment_myocardium(
    frame: Frame, points: Any, modality: str = "echo", method: str = "radial", **options: Any
) -> Segmentation:
    """Find the wall of the left ventricle in a short-axis image. Research software, not a medical device.

    The heart is first resampled to a standard size, so the result depends on neither the size of the pixels
    nor the margins of the image. Samples that are not `Frame.valid` are ignored.

    Parameters
    ----------
    frame : Frame
        Of any kind and gain. Pixels may be oblong if the frame has a spacing. For echo, a B-mode with
        negative values is read as dB, and grey levels as spanning 50 dB around the heart.
    points : (6, 2) or (1, 2) array
        (row, column) pixels: five spread around the epicardium and then one on the endocardium, or one in
        the cavity. Six in another order are put right, or refused if the order is in doubt and matters. One
        needs dark blood for echo or bright blood for MRI, and is refused unless a clear wall surrounds it.
    modality : {"echo", "mri", "photo"}
    method : {"radial", "level-set"}
        Our search along rays, or the level set of Alessandrini's chapter 8.
    **options
        ``settings="clean"`` believes the image however faint its border is. For the radial method,
        `click_error` is the standard deviation of each of six clicks along each axis, in pixels; by default
        it is about a twentieth of the heart's radius. For the level set, the options of `evolve_wall`, with
        lengths in pixels of the standard size: a radius of 45 for echo, 22 for MRI and 40 for photographs.

    Returns
    -------
    Segmentation

    Raises
    ------
    ValueError
        If the points are refused. The message says what to click instead.

    Examples
    --------
    >>> distance = np.hypot(*(np.indices((61, 81)) - np.array([30, 40])[:, None, None]))
    >>> wall = (distance > 14) & (distance < 22)
    >>> found = segment_myocardium(Frame(1.0 - wall, "image"), [(31, 38)], "photo")
    >>> bool((found.mask & wall).sum() > 0.95 * (found.mask | wall).sum())
    True
    """
    appearance = _appearance(modality, method, options)
    source = Source.of(frame, modality)
    points = _clicks.check_points(points, frame.shape)
    if min(source.width, *frame.shape) < _SMALLEST_IMAGE:
        raise ValueError(
            f"an image of {frame.shape} pixels, spaced {frame.spacing}, is too narrow for a ring"
        )

    if len(points) == 1:
        found = find_ventricle(source, points[0], modality, appearance)
        view, wall, inner_click = found.view, found.wall, None
        guess = view.from_frame(found.start)
        # A level set must begin close to the wall, so it gets the circles that the radial search has mended.
        inner, outer = ring.contours(wall.center, wall.radii)
        inner, outer = _circle_through(inner), _circle_through(outer)
        start = Start(inner, outer, ring.wall_mask(inner, outer, view.image.shape), view.from_frame(points))
    else:
        center, radius = _clicks.circle_of(points, source)
        view = heart_view(source, center, radius, modality, appearance.radius)
        clicks = view.from_frame(points)
        start = six_point_start(clicks, view.image.shape)  # refuses what no change of order could mend
        inner_click = _clicks.endocardial_click(view.image, clicks, appearance)
        if inner_click != len(clicks) - 1:
            start = six_point_start(_clicks.in_order(clicks, inner_click), view.image.shape)
        guess = np.array([start.endocardium, start.epicardium])
        click_error = options.pop("click_error", None) or appearance.click_error * radius
        wall = search_wall(view.image, start.points, appearance, click_error / view.pixel)

    if method == "radial":
        borders = ring.contours(wall.center, wall.radii)
        band = wall.deviation * np.hypot(*(ring.OUTWARD * view.pitch).T)
        course = wall.trust, wall.converged, wall.history * view.pixel
    else:
        borders, course = _level_set(view, start, wall, modality, options)
        band = None

    first = _on_frame(guess, view, source)
    inner, outer = _on_frame(borders, view, source)
    mask = ring.wall_mask(inner, outer, frame.shape)
    if cavity(mask) is None:  # a cut at the image's edge can pinch the cavity shut, or in two
        raise ValueError("the points leave no room for one closed ring inside the image")
    start_mask = ring.wall_mask(first[0], first[1], frame.shape)
    return Segmentation(mask, start_mask, inner, outer, band, *course, inner_click)


def _appearance(modality: str, method: str, options: dict[str, Any]) -> Appearance:
    """Check the choices, and take `settings` out of the options."""
    check_choice("modality", modality, MODALITIES)
    check_choice("method", method, METHODS)
    settings = options.pop("settings", "default")
    check_choice("settings", settings, ("default", "clean"))
    if method == "radial":
        for name in options:
            check_choice("a radial option", name, ("settings", "click_error"))
    if (error := options.get("click_error")) is not None and not (
        method == "radial" and 0.01 <= error < np.inf
    ):
        raise ValueError(f"click_error is the radial method's option, of at least 0.01 px, not {error}")
    appearance = APPEARANCES[modality]
    return replace(appearance, clarity=(0, 1e-3)) if settings == "clean" else appearance


def _level_set(
    view: View, start: Start, radial: RadialWall, modality: str, options: dict[str, Any]
) -> tuple[np.ndarray, tuple[Any, bool, Any]]:
    """The level set's two contours on the view, and its trust, convergence and history."""
    evolution = evolve_wall(filled(view.image), start, modality, **options)
    borders = ring.ring_of_level_set(evolution.phi, start.endocardium, start.epicardium)
    trust = None
    if modality == "echo":
        # Where no border shows, a level set follows the speckle, and ends worse than it began.
        trust = radial.trust
        center = start.endocardium.mean(axis=0)
        before = np.array(
            [ring.radii_about(center, border) for border in (start.endocardium, start.epicardium)]
        )
        borders = trust * borders + (1 - trust) * ring.contours(center, before)
    return borders, (trust, evolution.converged, evolution.history)


def _circle_through(contour: np.ndarray) -> np.ndarray:
    center, radius = ring.fit_circle(contour)
    return center + radius * ring.OUTWARD


def _on_frame(contours: np.ndarray, view: View, source: Source) -> np.ndarray:
    """Both contours on the frame's grid, with a pixel in the cavity, and cut at the image's edge."""
    inner, outer = view.to_frame(contours)
    center = inner.mean(axis=0)
    distances, _ = ring.polar(center, inner)
    inner = center + (inner - center) * np.maximum(1 / distances, 1)[:, None]
    room = np.array([0.5, -0.5])[:, None, None]  # for a pixel of wall
    return np.clip([inner, outer], source.box[0] + room, source.box[1] - room)
