"""A model, a kernel and a selector for study.yaml."""

import numpy as np

import kcde_cli as kcde


class Funnel(kcde.ConditionalModel):
    """y = x + normal noise whose spread grows with x, for x uniform on [0, 4]."""

    name = "funnel"
    growth: float = 0.25  # a field is an option in the config

    def sd(self, x):
        return 0.5 + self.growth * x

    def sample(self, n, rng):
        x = rng.uniform(0, 4, n)
        return np.column_stack([x, rng.normal(x, self.sd(x))])

    def pdf(self, y, x):
        return np.exp(-0.5 * ((y - x) / self.sd(x)) ** 2) / (self.sd(x) * np.sqrt(2 * np.pi))


class Tricube(kcde.ConditionalKernel):
    """70/81 (1 − |u|³)³ on |u| ≤ 1."""

    name = "tricube"
    radius = 1.0

    def pdf(self, u):
        return 70 / 81 * (1 - np.abs(u) ** 3) ** 3


class Scott(kcde.ConditionalSelector):
    """Each variable's standard deviation times n^(−1/6), as if (x, y) were normal."""

    name = "scott"
    factor: float = 1.0

    def select(self, data, kernel, rng):
        scale = self.factor * data.n ** (-1 / 6) / kernel.sd
        return kcde.Selection(a=scale * data.x.std(), b=scale * data.y.std())
