import numpy as np
import pytest
from scipy import stats

import kcde_cli as kcde
from kcde_cli import InputError
from kcde_cli.models.conditional import ConditionalModel, Model35, normal_pdf
from kcde_cli.models.shaped_densities import Claims, CountRegression
from tests.families import CONDITIONAL as FAMILY


@pytest.mark.parametrize("name", FAMILY.models)
def test_model_follows_its_density(name):
    model, rng = FAMILY.models[name](), np.random.default_rng(0)
    model.check(rng)
    model.check_options()


def test_model_35_reads_its_parameters_as_variances():
    x, y = Model35().sample(50_000, np.random.default_rng(0)).T
    assert (x.std(), (y - 5 * x).std()) == pytest.approx((3, 10), rel=0.02)


@pytest.mark.parametrize(
    ("density", "complaint"),
    [
        (lambda y, x: 2 * normal_pdf(y, 10 + 5 * x, 10), "integrates to 2"),
        (lambda y, x: normal_pdf(y, 10 + 5 * x, 15), "does not follow"),
        (lambda y, x: normal_pdf(y, 60 + 0 * x, 18), "does not follow"),  # the right marginal
    ],
)
def test_a_wrong_density_is_caught(density, complaint):
    class Wrong(Model35):
        def pdf(self, y, x):
            return density(y, x)

    with pytest.raises(InputError, match=complaint):
        Wrong().check(np.random.default_rng(0))


@pytest.mark.parametrize(
    ("base", "changes", "complaint"),
    [
        (Claims, {"atoms": ()}, "its pdf integrates to 0"),
        (Claims, {"atoms": (1,)}, "does not follow"),
        (Claims, {"pmf": ConditionalModel.pmf}, "must define pmf"),
        (Model35, {"pdf": ConditionalModel.pdf}, "must define pdf"),
        (CountRegression, {"atoms": range(10)}, "pmf of its atoms integrates to 0"),
        (CountRegression, {"pmf": lambda _, y, x: x - y}, "its pmf gives negative"),
    ],
)
def test_wrong_atoms_are_caught(base, changes, complaint):
    rows = base().sample(2000, np.random.default_rng(1))
    wrong = type("Wrong", (base,), {"__module__": __name__, "sample": lambda *_: rows, **changes})
    with pytest.raises(InputError, match=complaint):
        wrong().check(np.random.default_rng(0))


def test_a_density_may_be_infinite_at_its_bound():
    class Steep(ConditionalModel):
        name = "steep"

        def sample(self, n, rng):
            return np.column_stack([rng.random(n), rng.gamma(0.6, size=n)])

        def pdf(self, y, x):
            return stats.gamma.pdf(y, 0.6)

    Steep().check(np.random.default_rng(0))
    Steep().check_options()


@pytest.mark.parametrize("options", [{"intercept": 1000}, {"noise_sd": 0.1}])
def test_a_grid_that_misses_the_density_is_refused(options):
    with pytest.raises(InputError, match="y_grid"):
        Model35(**options, y_grid=(-10, 130, 25)).check_options()
    Model35(**options).check_options()


@pytest.mark.parametrize("name", ["ar-linear", "ar-nonlinear", "arch"])
def test_a_series_has_the_value_before_as_x_and_its_control_has_the_same_law(name):
    rng = np.random.default_rng(0)
    x, y = kcde.model(name).sample(40_000, rng).T
    assert np.array_equal(x[1:], y[:-1])
    control = kcde.model(name, dependent=False)
    control.check(rng)
    apart = control.sample(2000, rng)[:, 0]
    assert abs(np.corrcoef(apart[1:], apart[:-1])[0, 1]) < 0.1
    assert stats.ks_2samp(x[::40], apart).pvalue > 1e-3


def test_a_series_starts_in_its_stationary_law():
    model, rng = kcde.model("ar-linear", rho=0.95), np.random.default_rng(0)
    firsts = [model.sample(3, rng)[0, 0] for _ in range(400)]
    assert np.var(firsts) == pytest.approx(1 / (1 - 0.95**2), rel=0.2)


@pytest.mark.parametrize(("name", "bounds"), [("positive", (0, np.inf)), ("proportion", (0, 1))])
def test_selectors_are_told_a_models_bounds(name, bounds):
    model = kcde.model(name)
    assert model.as_data(model.sample(20, np.random.default_rng(0))).variables[-1].bounds == bounds


def test_wrong_bounds_are_caught():
    wrong = type("Wrong", (Model35,), {"__module__": __name__, "y_bounds": (0, 50)})
    with pytest.raises(InputError, match="bound"):
        wrong().check(np.random.default_rng(0))
