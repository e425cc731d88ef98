"""The phantom study"""

from functools import partial

import numpy as np
from case import Case
from scipy import signal, stats
from scipy.spatial import distance
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC

from uslab import classification, imaging, phantoms
from uslab.classification.features import REGION, regions


def scipy_features(rf, count):
    envelope = np.abs(signal.hilbert(rf[:, : 29 * count], axis=0))
    images = ((stats.gennorm, rf[:, : 29 * count]), (stats.nakagami, envelope))
    images += ((stats.nakagami, np.log1p(envelope)),)
    return np.hstack([[law.fit(r, floc=0)[::2] for r in regions(image, REGION)] for law, image in images])


def grid_search_error(features, folds):
    labels, train = np.indices(folds.shape)[0], folds >= 0
    lda = LinearDiscriminantAnalysis(n_components=2).fit(features[train], labels[train])
    svm = GridSearchCV(SVC(), {"C": [1, 30], "gamma": [0.05, 0.5, 5]}, cv=PredefinedSplit(folds[train]))
    svm.fit(lda.transform(features[train]), labels[train])
    return 1 - svm.score(lda.transform(features[~train]), labels[~train])


def printed_selection(first, second):
    def separation(columns):
        a, b = first[:, columns], second[:, columns]
        return distance.mahalanobis(
            a.mean(0), b.mean(0), np.linalg.inv(np.atleast_2d(np.cov(a.T) + np.cov(b.T)))
        )

    chosen, everything = [], set(range(first.shape[1]))
    while remaining := everything - set(chosen):
        chosen.append(max(remaining, key=lambda new: separation([*chosen, new])))
    return chosen


def cases(scale):
    rng = np.random.default_rng(22)
    yield Case(
        "Particle phantom at 24 %, 1680 x 382 RF",
        partial(phantoms.simulate_suspension, 0.24, rng=rng, shape=(1680, 382 * scale)),
        remark="It stands for 30 million particles.",
    )

    # The larger frame repeats the smaller, which costs the methods the same.
    small = imaging.demodulate(phantoms.simulate_suspension(0.005, rng=rng), decimation=8)
    iq = small.replace(data=np.tile(small.data, scale))
    rf, psf = imaging.modulate(iq, upsampling=8), phantoms.suspension_psf(iq.spacing)
    yield Case(
        "Six features of 48 regions",
        partial(classification.thesis_features, rf, grid=(4, 12 * scale)),
        "scipy.stats fit",
        partial(scipy_features, rf.data.astype(float), 3) if scale == 1 else None,
        peer_scale=4,
        remark="The peer is timed on 12 regions.",
    )
    yield Case("Sparsity and tilt, 210 x 382 IQ", partial(classification.concentration_features, iq, psf))
    yield Case(
        "Concentration against a reference, 210 x 382 IQ",
        partial(classification.estimate_concentration, iq, psf, iq.replace(data=iq.data[:, ::-1]), 0.005),
    )

    features = rng.normal(size=(7, 3, 48 * scale, 6))
    features[..., 0] += 2 * np.arange(7)[:, None, None]
    folds = classification.random_split(features.shape, rng)
    peer = partial(grid_search_error, features, folds) if scale == 1 else None

    def trial():
        return classification.run_trial(features, folds)[1][folds < 0].mean()

    remark = (
        f"Errors {trial():.3f} and {peer():.3f}. The last fit is libsvm's, and quadratic." if peer else ""
    )
    yield Case("One seven-class trial of Table 5.3", trial, "scikit-learn GridSearchCV", peer, remark=remark)

    pair = rng.normal(size=(2, 144 * scale, 12)) + rng.normal(size=(2, 1, 12))
    assert classification.forward_selection(*pair) == printed_selection(*pair)
    yield Case(
        "Forward selection among 12 features",
        partial(classification.forward_selection, *pair),
        "eq. 5.8 by scipy's mahalanobis",
        partial(printed_selection, *pair),
    )
