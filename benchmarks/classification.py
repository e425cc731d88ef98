"""The phantom study's stages, each beside the plain way to do it with scipy and scikit-learn."""

import numpy as np
from case import Case
from scipy import signal, stats
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC

from uslab import classification, imaging
from uslab.classification.features import REGION, regions
from uslab.phantoms.particles import simulate_suspension, suspension_psf


def scipy_features(rf, count):
    envelope = np.abs(signal.hilbert(rf, axis=0))
    images = ((stats.gennorm, rf), (stats.nakagami, envelope), (stats.nakagami, np.log1p(envelope)))
    fits = [
        [law.fit(row, floc=0)[::2] for row in regions(image, REGION, (4, 12))[:count]]
        for law, image in images
    ]
    return np.hstack(fits)


def grid_search_error(features, folds):
    labels, train = np.indices(folds.shape)[0], folds >= 0
    lda = LinearDiscriminantAnalysis(n_components=2).fit(features[train], labels[train])
    svm = GridSearchCV(SVC(), {"C": [1, 30], "gamma": [0.05, 0.5, 5]}, cv=PredefinedSplit(folds[train]))
    svm.fit(lda.transform(features[train]), labels[train])
    return 1 - svm.score(lda.transform(features[~train]), labels[~train])


def cases():
    rng = np.random.default_rng(0)
    iq = imaging.demodulate(simulate_suspension(0.005, rng=rng), decimation=8)
    rf = imaging.modulate(iq, upsampling=8)
    yield Case(
        "Particle phantom at 24 %, 1680 x 382 RF",
        lambda: simulate_suspension(0.24, rng=np.random.default_rng(0)),
    )

    def ours():
        return classification.thesis_features(rf, grid=(4, 12))

    gap = np.abs(scipy_features(rf.data.astype(float), 2) / ours()[:2] - 1).max()
    yield Case(
        "Six features of 48 regions",
        ours,
        "scipy.stats fit",
        lambda: scipy_features(rf.data.astype(float), 12),
        peer_scale=4,
        remark=f"the peer fits 12 regions; the features agree within {gap:.0e}",
    )

    features = rng.normal(size=(7, 3, 48, 6))
    features[..., 0] += 2 * np.arange(7)[:, None, None]
    folds = classification.random_split(features.shape, rng)

    def trial():
        return classification.run_trial(features, folds)[1][folds < 0].mean()

    yield Case(
        "One seven-class trial of Table 5.3",
        trial,
        "scikit-learn GridSearchCV",
        lambda: grid_search_error(features, folds),
        remark=f"both mostly in libsvm; errors {trial():.3f} and {grid_search_error(features, folds):.3f}",
    )
    psf = suspension_psf(iq.spacing)
    yield Case(
        "Sound features of one frame, 210 x 382 IQ", lambda: classification.concentration_features(iq, psf)
    )
