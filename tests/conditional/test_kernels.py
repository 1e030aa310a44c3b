import numpy as np
import pytest
from scipy import integrate

from kcde_cli import ConditionalKernel, InputError
from tests.conditional import literal
from tests.families import CONDITIONAL as FAMILY

each_kernel = pytest.mark.parametrize("name", FAMILY.kernels)


@each_kernel
def test_kernel_is_the_printed_one(name):
    kernel, u = FAMILY.kernels[name](), np.linspace(-5, 5, 1237)
    assert kernel.pdf(u) == pytest.approx(literal.kernel(name, u), abs=1e-14)
    assert kernel.at_square(u**2, 1.7) == pytest.approx(literal.kernel(name, u / 1.7), abs=1e-14)
    assert kernel.convolved_at_square(u**2, 1.0) == pytest.approx(
        literal.convolved(name, u), abs=2e-8
    )


@each_kernel
def test_derived_quantities_equal_quadrature(name):
    kernel = FAMILY.kernels[name]()

    def integral(function, upper=kernel.radius):
        return integrate.quad(function, -kernel.radius, upper, points=[0])[0]

    assert integral(lambda u: literal.kernel(name, u)) == pytest.approx(1)
    assert kernel.sd**2 == pytest.approx(integral(lambda u: u * u * literal.kernel(name, u)))
    assert kernel.roughness == pytest.approx(integral(lambda u: literal.kernel(name, u) ** 2))
    expected = integral(lambda u: literal.kernel(name, u), 0.37)
    assert kernel.cdf(np.array([-0.37, 0.37])) == pytest.approx([1 - expected, expected], abs=1e-8)


def test_a_kernel_that_is_no_density_is_refused():
    class Heavy(ConditionalKernel):
        name = "heavy"
        radius = 1.0

        def pdf(self, u):
            return 1 + 0 * u

    with pytest.raises(InputError, match="integrates to 2"):
        Heavy().verify()
