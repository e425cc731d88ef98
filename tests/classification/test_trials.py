import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.svm import SVC

from uslab.classification.trials import (
    Errors,
    classification_error,
    forward_selection,
    frame_split,
    mahalanobis,
    random_split,
    run_trial,
    train,
)


def gaussian_classes(gap, shape=(2, 3, 201, 3), seed=0):
    features = np.random.default_rng(seed).normal(size=shape)
    features[..., 0] += gap * np.arange(shape[0])[:, None, None]
    return features


@pytest.mark.parametrize("split", ["frame", "random"])
def test_error_is_near_the_bayes_error(split):
    errors = classification_error(gaussian_classes(2.0), split=split, trials=2)
    assert errors.mean == pytest.approx(stats.norm.cdf(-1), abs=0.03)
    assert errors.interval[0] < errors.mean < errors.interval[1]
    assert errors.by_trial.mean() == pytest.approx(errors.mean)


def test_units_of_the_features_do_not_matter():
    features = gaussian_classes(1.5, (3, 3, 21, 3))
    rescaled = features * [1e-6, 1, 1e5] + 3
    assert classification_error(rescaled).mean == pytest.approx(classification_error(features).mean, abs=0.01)


def test_only_the_random_split_mistakes_a_frames_mark_for_its_class():
    rng = np.random.default_rng(0)
    marked = rng.normal(size=(7, 3, 20, 2)) + 20 * rng.normal(size=(7, 3, 1, 2))
    assert classification_error(marked, split="random", trials=2).mean < 0.3
    assert classification_error(marked).interval[1] > 6 / 7


def test_test_regions_take_no_part_in_training():
    features = gaussian_classes(1.0, (3, 3, 15, 4))
    folds = random_split(features.shape, np.random.default_rng(1))
    spoilt = np.where(folds[..., None] < 0, 50 * features[::-1], features)
    rows = features.reshape(-1, 4)
    assert np.array_equal(
        run_trial(features, folds)[0].predict(rows), run_trial(spoilt, folds)[0].predict(rows)
    )


def test_tuning_agrees_with_grid_search():
    rng = np.random.default_rng(2)
    points = rng.normal(size=(180, 2))
    labels, folds = np.digitize(np.hypot(*points.T), [0.8, 1.4]), np.arange(180) % 3
    ours = train(points, labels, folds)
    search = GridSearchCV(SVC(), {"C": [1, 30], "gamma": [0.05, 0.5, 5]}, cv=PredefinedSplit(folds))
    search.fit(ours.lda.transform(points), labels)
    assert {"C": ours.svm.C, "gamma": ours.svm.gamma} == search.best_params_


def test_splits_halve_each_frame_or_leave_one_out():
    assert ((random_split((2, 3, 48), np.random.default_rng(0)) < 0).sum(axis=2) == 24).all()
    assert (frame_split((2, 3, 5), 1)[:, :, 0] == [0, -1, 2]).all()


def test_the_smallest_study_runs():
    assert classification_error(gaussian_classes(30.0, (7, 2, 2, 1))).mean == 0


def test_interval_covers_the_truth_95_times_in_100():
    rng = np.random.default_rng(0)
    truth = np.linspace(0.3, 0.7, 7)[:, None]
    intervals = [Errors(np.zeros(3), rng.normal(truth, 0.05, (7, 3))).interval for _ in range(600)]
    assert np.mean([low < 0.5 < high for low, high in intervals]) == pytest.approx(0.95, abs=0.03)


def test_a_paired_difference_can_be_negative():
    better, worse = (
        Errors(np.zeros(n), np.array([[0.1, 0.2], [0.3, 0.1]]) * k) for n, k in ((2, 1), (5, 1.01))
    )
    assert (better - worse).interval[0] < (better - worse).mean < 0


def test_mahalanobis_agrees_with_scipy_in_any_units():
    rng = np.random.default_rng(3)
    a, b = rng.normal(size=(31, 3)) @ rng.normal(size=(3, 3)), rng.normal(1, 2, size=(17, 3))
    expected = distance.mahalanobis(a.mean(0), b.mean(0), np.linalg.inv(np.cov(a.T) + np.cov(b.T))) ** 2
    units = np.array([1e-9, 1, 1e9])
    assert mahalanobis(a * units, b * units) == pytest.approx(expected)


def test_forward_selection_passes_over_a_repeated_feature():
    a, b = np.random.default_rng(4).normal(size=(2, 200, 3)) + np.array([[0, 0, 0], [0, 1, 3]])[:, None]
    a, b = (np.c_[each, each[:, 2]] for each in (a, b))
    assert forward_selection(a, b)[:2] in ([2, 1], [3, 1])


@pytest.mark.parametrize(
    ("features", "options", "cause"),
    [
        (np.ones((4, 3)), {}, "class, frame, region"),
        (np.ones((2, 1, 9, 3)), {}, "at least two"),
        (np.full((2, 3, 9, 3), np.nan), {}, "NaN"),
        (np.ones((2, 3, 9, 3)), {}, "vary"),
        (gaussian_classes(1), {"split": "half"}, "split"),
        (gaussian_classes(1), {"trials": 0}, "trials"),
    ],
)
def test_bad_input_is_refused(features, options, cause):
    with pytest.raises(ValueError, match=cause):
        classification_error(features, **options)
