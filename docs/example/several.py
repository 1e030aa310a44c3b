"""A model with several x, and a selector for any columns, for several.yaml."""

from typing import ClassVar

import numpy as np
from scipy import stats

import kcde_cli as kcde


class Trial(kcde.ConditionalModel):
    """A dose works twice as well for men, and the noise grows with the stage."""

    name = "trial"
    x_columns: ClassVar = {
        "dose": "number",
        "sex": ("category", "f", "m"),
        "stage": ("ordered", "I", "II", "III"),
    }

    def law(self, x):
        dose, sex, stage = x[..., 0], x[..., 1], x[..., 2]
        return stats.norm(dose * (1 + sex), 0.5 + 0.25 * stage)

    def sample(self, n, rng):
        x = np.column_stack(
            [rng.uniform(0, 2, n), rng.integers(2, size=n), rng.integers(3, size=n)]
        )
        return np.column_stack([x, self.law(x).rvs(random_state=rng)])

    def pdf(self, y, x):
        return self.law(x).pdf(y)


class Simple(kcde.ConditionalSelector):
    """A share of each number's standard deviation, and one bandwidth for all labels."""

    name = "simple"
    share: float = 0.4
    labels: float = 0.1

    def select(self, data, kernel, rng):
        columns = zip(data.variables, data.values.T, strict=True)
        *a, b = (
            self.labels if variable.levels else self.share * values.std() / kernel.sd
            for variable, values in columns
        )
        return kcde.Selection(a=a, b=b)
