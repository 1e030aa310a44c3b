"""Kernels of a user's own. Two of the fits that version 0.1.0 pickled use them."""

import numpy as np
from scipy import stats

import kcde_cli as kcde


class Power(kcde.ConditionalKernel):
    name, radius = "power", 1.0
    power: float = 1.0

    def pdf(self, u):
        return (self.power + 1) / 2 * (1 - np.abs(u)) ** self.power


class Poisson(kcde.DiscreteKernel):
    name = "poisson"

    def pmf(self, x, y, h):
        return stats.poisson.pmf(y, x + h)
