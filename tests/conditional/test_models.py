import numpy as np
import pytest

from kcde_cli import InputError
from kcde_cli.models.conditional import Model35, normal_pdf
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


@pytest.mark.parametrize("options", [{"intercept": 1000}, {"noise_sd": 0.1}])
def test_a_grid_that_misses_the_density_is_refused(options):
    with pytest.raises(InputError, match="y_grid"):
        Model35(**options, y_grid=(-10, 130, 25)).check_options()
    Model35(**options).check_options()
