"""Level sets, and the wall of the left ventricle in short-axis images (Alessandrini, chapters 6 to 8).

This is research software, not a medical device. Begin with `segment_myocardium` and `score`.

- The way in: `myocardium`, which takes its `start` from the `clicks`.
- Level sets (chapter 6): `engine` moves a contour under the `energies`, which `discs` localizes.
- The thesis's method (chapter 8): `annular` adds the `priors`, or Chen's `learned` shape.
- Our method: `radial` weighs the `evidence` along rays.
- Geometry: `ellipse` and `ring`. Measurements: `metrics` and `indices`.
- Many images: `study` compares methods on simulated clicks, and `cohort` runs a user's list. Import these
  two by name; they load pandas and the readers.
"""

from uslab.segmentation import indices, ring
from uslab.segmentation.annular import evolve_wall
from uslab.segmentation.ellipse import Ellipse
from uslab.segmentation.energies import RegionForce, evolve_region
from uslab.segmentation.engine import Band, dirac, evolve, heaviside
from uslab.segmentation.learned import learn_shape, register
from uslab.segmentation.metrics import Score, distance_to, score
from uslab.segmentation.myocardium import Segmentation, segment_myocardium
from uslab.segmentation.priors import Annulus, fit_annulus
from uslab.segmentation.start import jitter, simulate_clicks, six_point_start

__all__ = [
    "Annulus",
    "Band",
    "Ellipse",
    "RegionForce",
    "Score",
    "Segmentation",
    "dirac",
    "distance_to",
    "evolve",
    "evolve_region",
    "evolve_wall",
    "fit_annulus",
    "heaviside",
    "indices",
    "jitter",
    "learn_shape",
    "register",
    "ring",
    "score",
    "segment_myocardium",
    "simulate_clicks",
    "six_point_start",
]
