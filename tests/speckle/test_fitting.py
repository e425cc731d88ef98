import numpy as np
import pytest
from scipy import stats

from uslab import Frame, imaging, speckle
from uslab.linear import Convolution
from uslab.phantoms.speckle import speckle_iq

SCIPY = {"rayleigh": stats.rayleigh, "nakagami": stats.nakagami, "gaussian": stats.norm, "ggd": stats.gennorm}
CASES = [
    ("rayleigh", None),
    ("gaussian", None),
    *[("nakagami", m) for m in (0.3, 1.0, 25.0)],
    *[("ggd", xi) for xi in (0.3, 1.0, 2.0, 5.0)],
]
PSF = np.exp(-((np.arange(-12, 13)[:, None] / 4) ** 2) - (np.arange(-4, 5) / 1.5) ** 2)


@pytest.mark.parametrize("size", [200, 3001])
@pytest.mark.parametrize(("law", "shape"), CASES)
def test_fit_is_as_likely_as_scipy(law, shape, size):
    samples = 3 * speckle.sample(law, shape, size, np.random.default_rng(size))
    theirs = SCIPY[law].logpdf(samples, *SCIPY[law].fit(samples, floc=0)).mean()
    ours = speckle.fit(samples, law)
    parameters = (0, ours.scale) if shape is None else (ours.shape, 0, ours.scale)
    assert SCIPY[law].logpdf(samples, *parameters).mean() > theirs - 1e-9


@pytest.mark.parametrize("gain", [1e-150, 1e-9, 1e150])
@pytest.mark.parametrize("law", ["nakagami", "ggd", "complex-ggd"])
def test_gain_changes_only_the_scale(law, gain):
    samples = speckle.sample(law, 0.7, 20000, np.random.default_rng(2))
    plain, scaled = speckle.fit(samples, law), speckle.fit(gain * samples, law)
    assert plain.shape == pytest.approx(0.7, rel=0.04)
    assert (scaled.shape, scaled.scale / gain) == pytest.approx((plain.shape, plain.scale))
    assert scaled.shape_interval == pytest.approx(plain.shape_interval, rel=1e-4)


def test_moments_follow_equation_3_7():
    r = speckle.sample("nakagami", 0.8, 999, np.random.default_rng(3))
    result = speckle.fit(r, "nakagami", method="moments")
    assert (result.shape, result.scale**2) == pytest.approx(
        (np.mean(r**2) ** 2 / np.var(r**2), np.mean(r**2))
    )


DAMAGE = {
    "blanked": lambda x: np.where(np.arange(x.size) % 3, x, 0),
    "clipped": lambda x: np.clip(x, -1.5, 1.5),
    "coarse": lambda x: np.round(4 * x) / 4,
    "8 bits, clipped": lambda x: np.clip(np.round(70 * x), -128, 127) / 70,
    "8 bits, blanked": lambda x: np.round(20 * x) * (np.arange(x.size) % 3 > 0) / 20,
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    ("law", "shape"), [("rayleigh", None), ("nakagami", 0.6), ("ggd", 0.7), ("ggd", 2.0)]
)
def test_recording_faults_do_not_derail_a_fit(law, shape, damage):
    samples = speckle.sample(law, shape, 40000, np.random.default_rng(4))
    clean, damaged = speckle.fit(samples, law), speckle.fit(DAMAGE[damage](samples), law)
    assert damaged.shape == (shape and pytest.approx(clean.shape, rel=0.04))
    assert damaged.scale == pytest.approx(clean.scale, rel=0.1)
    assert speckle.goodness(damaged).ks < 0.01


@pytest.mark.parametrize("damage", ["clipped", "8 bits, clipped", "8 bits, blanked"])
@pytest.mark.parametrize("shape", [0.5, 2.0])
def test_faults_in_i_and_q_do_not_derail_a_fit(shape, damage):
    iq = speckle.sample("complex-ggd", shape, 40000, np.random.default_rng(4))
    damaged = speckle.fit(DAMAGE[damage](iq.real) + 1j * DAMAGE[damage](iq.imag), "complex-ggd")
    assert damaged.shape == pytest.approx(shape, rel=0.03)


def test_the_most_negative_integer_does_not_overflow():
    rf = np.clip(np.random.default_rng(5).normal(0, 60, 20000).round(), -128, 127).astype(np.int8)
    assert speckle.fit(rf, "gaussian").scale == pytest.approx(60, rel=0.02)


def _disc(shape):
    rows, columns = np.ogrid[-1 : 1 : shape[0] * 1j, -1 : 1 : shape[1] * 1j]
    return rows**2 + columns**2 < 1


@pytest.mark.parametrize(
    ("case", "shape"),
    [
        *[(case, (161, 47)) for case in ("nakagami", "moments", "rayleigh", "ggd", "masked", "flattened")],
        *[(case, (40, 16)) for case in ("nakagami", "moments", "rayleigh", "ggd")],  # three dozen speckles
    ],
)
def test_intervals_cover_the_truth_on_correlated_speckle(case, shape):
    rng, trials = np.random.default_rng(6), 250
    blur = Convolution(PSF / np.linalg.norm(PSF), shape, dtype=complex)
    covered = 0
    for _ in range(trials):
        iq = blur.forward(rng.standard_normal(blur.domain) + 1j * rng.standard_normal(blur.domain))
        if case == "ggd":
            rf = (iq * np.exp(1.1j * np.arange(shape[0]))[:, None]).real
            truth, (low, high) = 2, speckle.fit(rf, "ggd").shape_interval
        elif case == "rayleigh":
            truth, (low, high) = 1, speckle.fit(np.abs(iq), "rayleigh").scale_interval
        else:
            options = {"masked": {"mask": _disc(shape)}, "moments": {"method": "moments"}}.get(case, {})
            samples = np.abs(iq).ravel() if case == "flattened" else np.abs(iq)
            truth, (low, high) = 1, speckle.fit(samples, "nakagami", **options).shape_interval
        covered += low < truth < high
    assert 0.90 <= covered / trials <= 0.98


@pytest.mark.parametrize("per_cell", [2, 10])
def test_speckle_phantom_has_the_shape_that_theory_gives(per_cell):
    iq = speckle_iq(PSF, (1200, 400), per_cell, np.random.default_rng(7))
    assert speckle.fit(np.abs(iq), "nakagami", method="moments").shape == pytest.approx(
        1 / (1 + 2 / per_cell), rel=0.06
    )


def test_mask_selects_samples_and_hides_nan():
    image = np.random.default_rng(8).rayleigh(size=(31, 20))
    mask = _disc(image.shape)
    masked = speckle.fit(np.where(mask, image, np.nan), "nakagami", mask=mask)
    assert masked.shape == pytest.approx(speckle.fit(image[mask], "nakagami").shape)
    assert speckle.fit(np.ma.masked_array(image, ~mask), "nakagami").shape == masked.shape


def test_bmode_is_fitted_only_on_purpose():
    envelope = Frame(np.random.default_rng(9).rayleigh(size=(200, 90)), "envelope")
    bmode = imaging.bmode(envelope, dynamic_range=60)
    with pytest.raises(ValueError, match="B-mode"):
        speckle.fit(bmode, "nakagami")
    assert speckle.fit(bmode, "nakagami", compressed=True).shape > 10


@pytest.mark.parametrize(
    ("samples", "law", "cause"),
    [
        (np.linspace(-1, 1, 50), "rayleigh", "negative"),
        (np.r_[np.arange(50), np.nan], "ggd", "NaN"),
        (np.full(50, 3.0), "nakagami", "constant"),
        (np.zeros(50), "gaussian", "constant"),
        ([1.0, 2.0, 3.0], "nakagami", "too few"),
        ([], "nakagami", "empty"),
        (np.arange(50) * 1j, "ggd", "real"),
        (np.arange(50), "complex-ggd", "complex"),
        (np.arange(50), "rice", "one of"),
        (Frame(np.eye(20), "rf"), "nakagami", "kind"),
    ],
)
def test_bad_input_names_its_cause(samples, law, cause):
    with pytest.raises(ValueError, match=cause):
        speckle.fit(samples, law)


def test_a_little_clipping_is_found_among_many_samples():
    samples = speckle.sample("ggd", 1.0, 50000, np.random.default_rng(11))
    limit = np.sort(np.abs(samples))[-8]
    assert speckle.fit(np.clip(samples, -limit, limit), "ggd").recording.ceiling == limit
    assert speckle.fit(samples.astype(np.float32), "ggd").recording.ceiling == np.inf


@pytest.mark.parametrize("size", [10, 17, 500, 20001])
def test_the_ks_distance_and_quantiles_are_exact_at_any_size(size):
    samples = np.random.default_rng(size).rayleigh(size=size)
    result = speckle.fit(samples, "nakagami")
    assert speckle.goodness(result).ks == pytest.approx(stats.kstest(samples, result.cdf).statistic)
    np.testing.assert_allclose(
        speckle.quantile_pairs(result, points=2)[1], np.quantile(samples, [0.25, 0.75])
    )


def test_goodness_agrees_with_scipy():
    samples = np.random.default_rng(10).laplace(size=3000)
    result = speckle.fit(samples, "gaussian")
    law, measures = stats.norm(scale=result.scale), speckle.goodness(result)
    assert measures.ks == pytest.approx(stats.kstest(samples, law.cdf).statistic)
    assert measures.aic == pytest.approx(2 - 2 * law.logpdf(samples).sum())
    assert speckle.goodness(speckle.fit(50 * samples, "gaussian")).rmse == pytest.approx(measures.rmse)
    theory, observed = speckle.quantile_pairs(speckle.fit(samples, "ggd"))
    np.testing.assert_allclose(theory[2:-2], observed[2:-2], atol=0.25)
