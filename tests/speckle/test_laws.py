import numpy as np
import pytest
from scipy import integrate, special, stats

from uslab import speckle
from uslab.speckle import Distribution

PAIRS = [
    (Distribution("rayleigh", None, 1.7), stats.rayleigh(scale=1.7)),
    (Distribution("nakagami", 0.6, 2.3), stats.nakagami(0.6, scale=2.3)),
    (Distribution("nakagami", 20.0, 2.3), stats.nakagami(20, scale=2.3)),
    (Distribution("gaussian", None, 0.8), stats.norm(scale=0.8)),
    (Distribution("ggd", 0.7, 1.3), stats.gennorm(0.7, scale=1.3)),
]


@pytest.mark.parametrize(("ours", "theirs"), PAIRS)
def test_laws_agree_with_scipy(ours, theirs):
    x, p = np.linspace(-3, 6, 37), np.linspace(0.01, 0.99, 9)
    np.testing.assert_allclose(ours.pdf(x), theirs.pdf(x), rtol=1e-10)
    np.testing.assert_allclose(ours.cdf(x), theirs.cdf(x), atol=1e-12)
    np.testing.assert_allclose(ours.quantile(p), theirs.ppf(p), atol=1e-9)
    assert stats.kstest(ours.sample(5000, np.random.default_rng(0)), theirs.cdf).pvalue > 0.001


@pytest.mark.parametrize("shape", [0.5, 1.0, 2.0])
def test_complex_ggd_is_a_density_on_the_plane(shape):
    law = Distribution("complex-ggd", shape, 1.4)
    assert integrate.quad(lambda r: 2 * np.pi * r * law.pdf(1j * r), 0, 2)[0] == pytest.approx(law.cdf(2))
    assert law.cdf(1e6) == pytest.approx(1)


@pytest.mark.parametrize(("shape", "printed_total"), [(0.5, 36), (1, 1), (2, 1 / np.pi)])
def test_equation_c3_normalises_only_once_corrected(shape, printed_total):
    def total(d):
        return (shape / 2 / special.gamma(1 / shape)) ** 2 / Distribution("complex-ggd", shape, d).pdf(0)

    root = np.sqrt(2 / (np.pi * shape * special.gamma(2 / shape)))
    assert total(root * special.gamma(2 / shape)) == pytest.approx(printed_total)
    assert total(root * special.gamma(1 / shape)) == pytest.approx(1)


@pytest.mark.parametrize(
    ("law", "shape"),
    [("rayleigh", None), ("nakagami", 0.7), ("gaussian", None), ("ggd", 0.8), ("complex-ggd", 0.8)],
)
def test_samples_have_unit_power_and_no_preferred_phase(law, shape):
    samples = speckle.sample(law, shape, (400, 301), np.random.default_rng(1))
    assert np.mean(np.abs(samples) ** 2) == pytest.approx(1, rel=0.03)
    if speckle.LAWS[law] != "envelope":
        assert abs(samples.mean()) < 0.02


@pytest.mark.parametrize("arguments", [("rice", 1, 1), ("ggd", None, 1), ("rayleigh", 1, 1), ("ggd", 1, -1)])
def test_impossible_distributions_are_refused(arguments):
    with pytest.raises(ValueError, match=r"law|positive"):
        Distribution(*arguments)
