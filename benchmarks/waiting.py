"""What a reader waits for

Each widget gets arguments like its notebook's, and is timed from a change to the finished picture, at the
slowest settings that we found. No cache knows the answer. Widgets that take the reader's own frame are also
timed at ten times the pixels.
"""

import itertools
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from case import Case, enlarged
from scipy import ndimage

from uslab import Frame, acoustics, datasets, speckle
from uslab.observers.filters import IMAGES
from uslab.observers.reader import Reader
from uslab.phantoms.heart import simulate_hearts
from uslab.restoration import deconvolve, ggd_scene
from uslab.segmentation.ellipse import Ellipse
from uslab.segmentation.start import simulate_clicks
from uslab.widgets import classification, hearts, level_sets, observers, restoration, robustness
from uslab.widgets.acoustics import psf_explorer
from uslab.widgets.experiment import Experiment
from uslab.widgets.reader import reader_explorer
from uslab.widgets.scoring import ScoreMarker
from uslab.widgets.speckle import map_explorer, walk_explorer


def control(widget, label):
    (found,) = [each for each in widget.children[0].children if each.description.startswith(label)]
    return found


def moves(name, widget, label, values, settings=()):
    """A case that makes the `settings`, by label, and then gives one control each of `values` in turn."""
    for other, value in dict(settings).items():
        control(widget, other).value = value
    values = itertools.cycle(values)

    def move():
        control(widget, label).value = next(values)
        if problem := widget.children[1].value:
            raise ValueError(problem)

    chosen = [f"{other} {value}" for other, value in dict(settings).items()]
    return Case(f"Widget {name}", move, remark=f"Moves {label}{'; with ' * bool(chosen)}{', '.join(chosen)}.")


def below(value):
    """Values for a slider that differ, but cost the same."""
    return (value - 1e-4 * np.arange(1, 50)).tolist()


def clicks(name, cases, modality):
    widget = hearts.click_explorer(cases, modality)
    control(widget, "Method").value = "level-set"

    def click():
        control(widget, "Simulate").click()

    return Case(f"Widget {name}", click, remark="The sixth click, with the level set.")


def marks(scale, rng):
    psf = acoustics.psf(acoustics.RMV_707B, (6e-6, 40e-6))
    frame, _ = ggd_scene(psf, 0.3, enlarged((1536, 128), scale), snr_db=30, rng=rng)
    inner = np.abs(frame.data[200:-200, 30:-30])
    point = np.add(np.unravel_index(inner.argmax(), inner.shape), (200, 30))
    marked = {"lesion": (200, 10, 600, 50), "background": (200, 60, 600, 120), "point": point}
    widget = ScoreMarker(frame, deconvolve(frame).reflectivity, marked)
    rows = itertools.cycle(range(600, 650))
    return Case(
        "Widget 13, marks on 1536 x 128",
        lambda: widget.picker.edit([(200, 10), (next(rows), 50)]),
        remark="Moves a corner; scores two frames.",
    )


def magnified(heart, scale):
    zoom = partial(ndimage.zoom, zoom=scale**0.5, order=0, grid_mode=True, mode="nearest")
    frame = heart.frame.replace(
        data=zoom(heart.frame.data), spacing=tuple(np.divide(heart.frame.spacing, scale**0.5))
    )
    borders = {
        name: (getattr(heart, name) + 0.5) * scale**0.5 - 0.5 for name in ("endocardium", "epicardium")
    }
    return replace(heart, frame=frame, mask=zoom(heart.mask), **borders)


def cases(scale):
    rng = np.random.default_rng(5)
    (heart,) = simulate_hearts(rng, hearts=1, frames=1)
    if scale == 1:
        for arguments in (["-c", "import uslab"], ["-m", "uslab", "--help"]):
            name = " ".join(arguments[1:])
            yield Case(f"`{name}`", partial(subprocess.check_output, [sys.executable, *arguments]))
        yield from simulated(rng, heart)
    yield clicks("08, clicks on an echo", [magnified(heart, scale)], "echo")
    envelope = Frame(rng.rayleigh(size=enlarged((1536, 128), scale)), "envelope")
    widget = map_explorer(envelope, (envelope.shape[0] // 16, envelope.shape[1] // 12))
    yield moves("13, Nakagami map of 1536 x 128", widget, "window", np.linspace(3, 2.5, 20).tolist())
    yield marks(scale, rng)
    if datasets.available("mri_sunnybrook"):
        yield clicks("14, clicks on an MRI slice", [magnified(datasets.sunnybrook()[-1], scale)], "mri")


def simulated(rng, heart):
    probe = replace(acoustics.VF10_5, elements=64, focus=0.03, height=5e-3, elevation_focus=0.03)
    yield moves("01, PSF", psf_explorer(probe), "frequency", below(12), {"aperture": 20, "depth": 10})
    yield moves("02, random walk", walk_explorer(), "draw", range(1, 21), {"scatterers": 50})

    scene = np.where(rng.random((176, 90)) < 0.01, 15, 1) * speckle.sample("complex-ggd", 2, (176, 90), rng)
    widget = restoration.deconvolution_explorer(scene, (11.84e-6, 30e-6))
    yield moves("03, deconvolution", widget, "PSF's depth", below(0.8), {"prior": "laplace", "SNR": 50})
    widget = restoration.psf_explorer((6e-6, 40e-6))
    yield moves("04, PSF estimate", widget, "beyond", below(1), {"estimator": "homomorphic"})

    for profile, regions in {"quick": (2, 8), "full": (3, 48)}.items():
        # Classes that overlap, as the phantoms' do, are the slow ones for an SVM.
        means, size = 0.4 * np.arange(7).reshape(7, 1, 1, 1), (7, *regions, 6)
        features = {
            name: rng.normal(means, size=size) for name in ("original", "wiener", "laplace", "ggd-em")
        }
        widget = classification.class_explorer(features, rng=rng)
        for box in widget.children[0].children[:7]:
            box.value = True
        yield moves(
            f"05 and 06, seven classes, {profile}", widget, "Compare", ["wiener", "laplace", "ggd-em"]
        )

    rows, columns = np.indices((96, 112))
    position = columns - 56 + 1j * (rows - 48)
    truth = np.abs(position) < 27 + 6 * np.cos(3 * np.angle(position))
    fading = Frame(rng.rayleigh(np.where(truth, 0.4, 1)) * 10 ** (columns / 112 - 1), "envelope")
    widget = level_sets.region_explorer(
        fading, Ellipse((48.3, 56.2), (25, 29)).distance_map(truth.shape), truth
    )
    yield moves("07, region energy", widget, "smoothing", below(3), {"energy": "bhattacharyya-kernel"})
    points = simulate_clicks(heart.endocardium, heart.epicardium, heart.frame.shape, rng=rng, error=3)
    yield moves("08, level set", level_sets.wall_explorer(heart, points), "prior", below(1), {"tether": 0})

    yield moves("09, design", observers.design_explorer(), "bandwidth", range(81, 60, -1), {"task": 3})
    yield moves("10, task", observers.task_explorer(), "contrast", range(99, 80, -1), {"task": 3})
    yield moves("11, PSF error", robustness.psf_error_explorer(), "focus", below(5))

    looks = pd.DataFrame(itertools.product(range(1, 6), IMAGES), columns=["task", "image"])
    widget = reader_explorer(looks.assign(peak=1.0, signal=1.5, speckle=0.8, pedestal=4.0), Reader(1.0))
    yield moves("12, model reader", widget, "induced", below(1))

    folder = tempfile.TemporaryDirectory()
    experiment = Experiment(folder=folder.name, pause=0)
    experiment.observer.value = "benchmark"
    experiment.start.click()
    # The lambda keeps the folder alive.
    yield Case(
        "Widget 12, 2AFC",
        lambda _=folder: experiment.buttons["left"].click(),
        remark="Saves an answer; no pause.",
    )
