"""Frames with a known reflectivity, on which methods can be scored."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import signal

from uslab import speckle
from uslab.frame import Frame, finite_array


def observe(
    scene: ArrayLike, psf: ArrayLike, *, snr_db: float, rng: np.random.Generator
) -> tuple[Frame, np.ndarray]:
    """Blur a `scene`, add white noise, and keep the part whose every echo comes from within the scene.

    Returns that frame, which is IQ if the scene or the PSF is complex, and the reflectivity under it.

    >>> frame, x = observe(np.ones((9, 8)), np.ones((3, 5)), snr_db=30, rng=np.random.default_rng(0))
    >>> frame.shape, x.shape
    ((7, 4), (7, 4))
    """
    x, h = finite_array("the scene", scene), finite_array("the PSF", psf)
    if x.ndim != 2 or h.ndim != 2 or np.greater(h.shape, x.shape).any():
        raise ValueError(f"the PSF {h.shape} and the scene {x.shape} must be images, the scene the larger")
    echoes = signal.fftconvolve(x, h, "valid")
    kind, law = ("iq", "complex-ggd") if np.iscomplexobj(echoes) else ("rf", "ggd")
    deviation = np.sqrt(np.mean(np.abs(echoes) ** 2) / 10 ** (snr_db / 10))
    y = echoes + deviation * speckle.sample(law, 2.0, echoes.shape, rng)
    return Frame(y, kind), x[h.shape[0] // 2 :, h.shape[1] // 2 :][: y.shape[0], : y.shape[1]]


def ggd_scene(
    psf: ArrayLike, shape: float, size: tuple[int, int], *, snr_db: float, rng: np.random.Generator
) -> tuple[Frame, np.ndarray]:
    """`observe` a white GGD reflectivity of unit mean square, complex if the PSF is, in a frame of `size`.

    >>> ggd_scene([[1j, 1]], 0.5, (4, 3), snr_db=30, rng=np.random.default_rng(0))[0].kind
    'iq'
    """
    law = "complex-ggd" if np.iscomplexobj(psf) else "ggd"
    scene = speckle.sample(law, shape, tuple(np.add(size, np.shape(psf)) - 1), rng)
    return observe(scene, psf, snr_db=snr_db, rng=rng)
