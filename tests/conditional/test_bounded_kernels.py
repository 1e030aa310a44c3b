"""Chen's gamma and beta kernels, and a user's own, beside the literal formulas."""

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.optimize import minimize

import kcde_cli as kcde

N = 60
RNG = np.random.default_rng(0)
X = RNG.random((N, 2))
OWN = 0.5 + X[:, 1]  # the rows' weights
POSITIVE, SHARE = RNG.gamma(0.7 + 2 * X[:, 0], 3), RNG.beta(1 + 6 * X[:, 0], 0.8)


def gamma(t, y, b):
    scale = b * b / np.average(POSITIVE, weights=OWN)
    return stats.gamma.pdf(y, t / scale + 1, scale=scale)


def beta(t, y, b):
    mean = np.average(SHARE, weights=OWN)
    scale = b * b / (mean * (1 - mean))
    return stats.beta.pdf(y, t / scale + 1, (1 - t) / scale + 1)


def renormalised(t, y, b):
    return stats.norm.pdf(y, t, b) / stats.norm.sf(0, t, b)


class Renormalised(kcde.BoundedKernel):
    name = "own-renormalised"

    def log_pdf(self, y, observed, b, top):
        return stats.norm.logpdf(observed, y, b) - stats.norm.logsf(0, y, b)


# y, the kernel at a target t for a row y, a bandwidth, and where the estimate ends
KERNELS = {
    "gamma": (POSITIVE, gamma, 1.2, 90),
    "beta": (SHARE, beta, 0.1, 1),
    "own-renormalised": (POSITIVE, renormalised, 1.2, 90),
}
each_kernel = pytest.mark.parametrize("name", KERNELS)
each_width = pytest.mark.parametrize("columns", [1, 2])


def given(name, *bandwidth, x=X[:, 0], y=None, **options):
    selector = kcde.Given(bandwidth=bandwidth, y_kernel=name)
    y = KERNELS[name][0] if y is None else y
    return kcde.fit_conditional(x, y, selector=selector, **options)


def criterion(selector, name, h):
    (y, kernel, _, end), (*a, b) = KERNELS[name], h
    u, steps = np.polynomial.legendre.leggauss(120)
    nodes, steps = (
        end * np.sin(np.pi / 4 * (u + 1)) ** 2,
        steps * end * np.pi / 4 * np.cos(np.pi / 2 * u),
    )
    distances = (X[:, None, : len(a)] - X[:, : len(a)]) / a
    weights = stats.norm.pdf(distances).prod(axis=2) * (1 - np.eye(N)) * OWN
    curves = weights @ kernel(nodes, y[:, None], b)
    masses = curves @ steps
    own = (weights * kernel(y[:, None], y, b)).sum(axis=1) / masses
    if selector == "mlcv":
        return -np.average(np.log(own), weights=OWN)
    return np.average(curves**2 @ steps / masses**2 - 2 * own, weights=OWN)


@each_kernel
@each_width
def test_every_method_follows_the_formula(name, columns):
    (y, kernel, b, end), at = KERNELS[name], [0.6, 0.3][:columns]
    fit = given(name, *[0.2] * columns, b, x=X[:, :columns], weights=OWN)
    weights = OWN * stats.norm.pdf(X[:, :columns], at, 0.2).prod(axis=1)

    def integral(low, high, power=0):
        def raw(t):
            return t**power * (weights @ kernel(t, y, b))

        return integrate.quad(raw, low, high, epsabs=0, epsrel=1e-7)[0]

    mass, at, ys = integral(0, end), at[0] if columns == 1 else at, np.linspace(0, y.max(), 7)
    pdf = kernel(ys[:, None], y, b) @ weights / mass
    assert fit.pdf(ys, at) == pytest.approx(pdf, rel=1e-5, abs=1e-9)
    assert fit.cdf(ys[2], at) == pytest.approx(integral(0, ys[2]) / mass, rel=1e-6)
    assert fit.sf(ys[5], at) == pytest.approx(integral(ys[5], end) / mass, rel=1e-5)
    assert fit.mean(at) == pytest.approx(integral(0, end, 1) / mass, rel=1e-6)
    far = 0.6 * end
    assert fit.logpdf(far, at) == pytest.approx(np.log(kernel(far, y, b) @ weights / mass))
    p = np.array([1e-6, 0.3, 0.999])
    assert fit.cdf(fit.quantile(p, at), at) == pytest.approx(p, rel=1e-6)
    assert np.diff(fit.cdf(fit.hdr(0.9, at), at)).sum() == pytest.approx(0.9, abs=1e-3)
    assert fit.cdf([-1, 0, np.inf], at) == pytest.approx([0, 0, 1]) and fit.pdf(-0.1, at) == 0


@pytest.mark.parametrize("name", ["gamma", "beta"])
@each_width
@pytest.mark.parametrize("selector", [kcde.LSCV, kcde.MLCV])
def test_no_direct_search_beats_ours(name, columns, selector):
    fit = kcde.fit_conditional(
        X[:, :columns], KERNELS[name][0], selector=selector(y_kernel=name), weights=OWN
    )
    start = np.log(fit.bandwidth)
    rival = minimize(lambda at: criterion(selector.name, name, np.exp(at)), start, tol=1e-4)
    assert criterion(selector.name, name, fit.bandwidth) <= rival.fun + 2e-5


@pytest.mark.parametrize("name", ["gamma", "beta"])
def test_the_posterior_mean_is_that_of_a_literal_grid(name):
    y, x = KERNELS[name][0], X[:, 0]
    bayes, mh = (
        kcde.fit_conditional(x, y, selector=kind(y_kernel=name), weights=OWN).selection
        for kind in (kcde.Bayes, kcde.MH)
    )
    sds, size = np.sqrt(np.cov([x, y], aweights=OWN).diagonal()), OWN.sum() ** 2 / (OWN @ OWN)
    nodes = np.exp(np.mgrid[-2.4:2.9:0.4, -2.4:1.1:0.25].reshape(2, -1).T) * sds
    logs = np.array([-size * criterion("mlcv", name, h) - sum(h / sds - np.log(h)) for h in nodes])
    expected = np.average(nodes, axis=0, weights=np.exp(logs - logs.max()))
    assert (abs(bayes.posterior.mean - expected) < 0.05 * bayes.posterior.sd).all()
    assert (abs(mh.posterior.mean - expected) < 4 * mh.chain.mcse).all()


@pytest.mark.parametrize(("name", "bounds"), [("gamma", (None, 5)), ("beta", (-95, 5))])
def test_the_estimate_follows_the_units_and_the_direction_of_y(name, bounds):
    y, _, b, _ = KERNELS[name]
    fit, turned = given(name, 0.2, b), given(name, 0.2, 100 * b, y=5 - 100 * y, bounds=bounds)
    assert 100 * turned.pdf(5 - 100 * y, 0.5) == pytest.approx(fit.pdf(y, 0.5), rel=1e-5)


def test_the_beta_kernel_of_tiny_shares_is_the_gamma_kernel():
    tiny = given("beta", 0.2, 1e-20, y=1e-20 * POSITIVE).pdf(1e-20 * POSITIVE, 0.5)
    assert 1e-20 * tiny == pytest.approx(given("gamma", 0.2, 1).pdf(POSITIVE, 0.5), rel=1e-5)


def test_the_density_at_the_bound_is_not_overstated():
    """Scaling each row's kernel to mass 1 would give about 1.5."""
    y = stats.expon.ppf(np.arange(0.5, 4000) / 4000)
    fit = given("gamma", 100, 0.1, x=np.linspace(0, 1, 4000), y=y)
    assert fit.pdf(0, 0.5) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("name", ["gamma", "beta"])
def test_rows_on_a_bound_keep_their_share(name):
    y = np.where(np.arange(N) % 3, 0.5 + X[:, 1] / 10, 0)
    assert given(name, 100, 0.03, y=y).cdf(0.2, 0.5) == pytest.approx(1 / 3, abs=0.005)


def test_reflected_is_the_default_and_unbounded_ignores_the_bounds():
    def pdf(**options):
        return kcde.fit_conditional(X[:, 0], SHARE, bandwidth=(0.2, 0.1), **options).pdf(0.9, 0.5)

    for name, expected in [("reflected", pdf(bounds=(0, 1))), ("unbounded", pdf())]:
        assert given(name, 0.2, 0.1, y=SHARE, bounds=(0, 1)).pdf(0.9, 0.5) == expected


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("beta", {}, r"takes \[0, 1\] unless"),
        ("beta", {"bounds": (0, None)}, "both bounds"),
        ("reflected", {}, "needs a bound"),
        ("gamma", {"y_type": "count", "y": np.arange(N)}, "for a continuous y"),
        ("gamma", {"y": POSITIVE + 1e6}, "as good as Gaussian"),
    ],
)
def test_a_y_that_does_not_suit_the_kernel_is_refused(name, options, message):
    with pytest.raises(kcde.InputError, match=message):
        given(name, 0.2, 0.5, **{"y": POSITIVE} | options)


def test_a_fit_with_a_kernel_of_ones_own_is_saved_and_needs_that_kernel(tmp_path):
    fit = given("own-renormalised", 0.2, 1)
    fit.save(path := tmp_path / "fit.kcde")
    assert kcde.load(path, kernel=Renormalised()).pdf(1, 0.5) == fit.pdf(1, 0.5)
    with pytest.raises(kcde.InputError, match="Renormalised is your own"):
        kcde.load(path)
