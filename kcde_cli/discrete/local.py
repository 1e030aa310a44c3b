"""The local Bayes estimate as a whole: its mass, margins and samples."""

from math import prod

import numpy as np

from kcde_cli.arrays import Floats, Ints
from kcde_cli.discrete.estimate import Estimate, Term
from kcde_cli.discrete.posterior import Posterior
from kcde_cli.discrete.sums import assemble, grid_cost
from kcde_cli.discrete.table import Table
from kcde_cli.errors import InputError
from kcde_cli.kernels.support import cell_sizes

MAX_CELLS = 2_000_000  # visited one by one
MAX_WORK = 6e9  # for that, in elementwise operations
NEGLIGIBLE = 1e-13  # the total mass of the cells that are passed over, at most


class LocalEstimate(Estimate):
    """As ĥⱼ depends on all of x, this estimate is no sum of products: its terms list its cells.

    Where the cells are too many, the terms are the posterior's guide, and their difference from
    it on the likeliest cells and on a random sample of the rest. A point's value is always exact.
    """

    def __init__(self, posterior: Posterior, rng: np.random.Generator) -> None:
        self.posterior, self.guide = posterior, posterior.guide
        self.supports = self.guide.supports
        self.sampled = False
        self.mass_error = 0.0  # the standard error of `mass`
        super().__init__(self.supports, self._every_cell() or self._some_cells(rng))

    def bandwidths(self, points: Ints) -> Floats:
        """ĥ at each point, d × P. It is the prior mean where no observation reaches."""
        runs = self._locate(points)
        inside = (runs >= 0).all(axis=0)
        result = np.full(points.shape, self.posterior.prior_mean)
        if inside.any():
            result[:, inside] = self.posterior.mean(runs[:, inside])[1]
        return result

    def _at_runs(self, runs: Ints) -> Floats:
        return self.posterior.estimate(runs)[0]

    def sum_of_squares(self) -> float:
        return self._sum_of_squares

    def point_cost(self) -> float:
        """d + 2 sums over the rows, and the kernels at each of the columns' values."""
        shape = self.posterior.data.table.shape
        return self.guide.point_cost() * (len(shape) + 2) + 20 * sum(shape)

    def trimmed(self) -> Estimate:
        if self.sampled:
            raise InputError("local Bayes cannot visit every cell here; take fewer columns")
        return super().trimmed()

    def sample(self, size: int, rng: np.random.Generator) -> Ints:
        if not self.sampled:
            return super().sample(size, rng)
        points = np.empty((len(self.supports), 0), dtype=np.int64)
        while (missing := size - points.shape[1]) > 0:  # by rejection from the guide
            drawn = self.guide.sample(int(missing * self._largest_ratio) + 10, rng)
            values, guide = self.posterior.estimate(self._locate(drawn))
            accepted = rng.uniform(0, self._largest_ratio * guide) < values
            points = np.hstack([points, drawn[:, accepted]])
        return points[:, :size]

    def _every_cell(self) -> list[Term] | None:
        if not self._has_grid(self.guide):
            return None
        masses = self.guide.grid() * cell_sizes(self.supports)
        kept = masses > NEGLIGIBLE / masses.size
        cells = np.count_nonzero(kept)
        # In two columns a cell costs only its neighbourhood, however large the table.
        if cells > MAX_CELLS or (masses.ndim > 2 and cells * self.point_cost() > MAX_WORK):
            return None
        runs = np.array(np.nonzero(kept))
        values, sizes = self._at_runs(runs), self._sizes(runs)
        self._sum_of_squares = float(values**2 @ sizes)
        return [self._list_of_cells(runs, values * sizes)]

    def _some_cells(self, rng: np.random.Generator) -> list[Term]:
        affordable = MAX_WORK / 2 / self.point_cost()
        listed, floor = self._likeliest(int(min(affordable, MAX_CELLS)))
        draws = int(np.clip(affordable, 200, 100_000))
        runs = np.hstack([listed, self._locate(self.guide.sample(draws, rng))])
        values, guide = self.posterior.estimate(runs)
        # The number of points that each cell stands for. A listed cell that is drawn counts once.
        drawn = slice(-draws, None)
        stands_for = self._sizes(runs)
        stands_for[drawn] = (guide[drawn] < floor) * self.guide.mass / (draws * guide[drawn])
        differences = (values - guide) * stands_for
        ratios = (values / guide)[drawn]
        self.sampled, self._largest_ratio = True, float(ratios.max())
        # The second part stands for the cells that are too rare to be drawn at all.
        self.mass_error = float(differences[drawn].std() * np.sqrt(draws) + ratios.std() / draws)
        self._sum_of_squares = float(values**2 @ stands_for)
        return [*self.guide.terms, self._list_of_cells(runs, differences)]

    def _likeliest(self, most: int) -> tuple[Ints, float]:
        """The cells, at most so many, where the guide is above a floor; and that floor."""
        core = self.guide.trimmed()
        if not self._has_grid(core):
            return np.empty((len(self.supports), 0), dtype=np.int64), np.inf
        grid = core.grid()
        last = max(grid.size - most - 1, 0)
        floor = max(np.partition(grid, last, axis=None)[last] * (1 + 1e-9), 1e-10)
        found = zip(core.supports, np.nonzero(grid > floor), strict=True)
        return self._locate(np.array([support.starts[runs] for support, runs in found])), floor

    @staticmethod
    def _has_grid(product: Estimate) -> bool:
        shape = [len(support) for support in product.supports]
        return bool(np.isfinite(grid_cost(product.terms[0].table.shape, shape)))

    def _sizes(self, runs: Ints) -> Floats:
        pairs = zip(self.supports, runs, strict=True)
        return np.asarray(prod(support.widths[run] * 1.0 for support, run in pairs))

    def _list_of_cells(self, runs: Ints, masses: Floats) -> Term:
        cells = Table.count(runs, masses)
        spreads = [
            assemble(1 / s.widths[used], used, np.arange(len(used)), (len(s), len(used)))
            for s, used in zip(self.supports, cells.values, strict=True)
        ]
        return Term(cells, spreads)
