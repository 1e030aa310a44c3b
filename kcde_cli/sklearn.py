"""The conditional estimator as a scikit-learn regressor."""

import warnings
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from kcde_cli.arrays import Floats
from kcde_cli.conditional.api import fit_conditional
from kcde_cli.data.sample import MIN_ROWS
from kcde_cli.errors import EstimateWarning, InputError
from kcde_cli.kernels.continuous import ConditionalKernel
from kcde_cli.selection import Selector


class ConditionalDensity(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Estimates the law of a numeric y given X. `predict` gives its mean.

    X is an array of numbers, or a DataFrame whose columns may also hold text, categoricals and
    dates. Missing values are allowed in X. A column that is constant in the rows given to `fit`,
    as may happen in one fold, is not used.

    Args:
        kernel, selector, bandwidth, bounds, y_type: as for `kcde.fit_conditional`.
        random_state: for selectors with random steps. None stands for a fixed seed.

    Attributes:
        fit_: the `ConditionalFit`, with all its other methods.

    Example:
        >>> from kcde_cli.sklearn import ConditionalDensity
        >>> rng = np.random.default_rng(1)
        >>> X = rng.uniform(0, 10, (500, 1))
        >>> model = ConditionalDensity().fit(X, 2 * X[:, 0] + rng.normal(size=500))
        >>> model.predict_quantiles([[5]], [0.025, 0.5, 0.975]).round()
        array([[ 8., 10., 12.]])
    """

    def __init__(
        self,
        kernel: str | ConditionalKernel = "gaussian",
        selector: str | Selector | None = None,
        bandwidth: tuple[float, ...] | None = None,
        bounds: tuple[float | None, float | None] | None = None,
        y_type: str | None = None,
        random_state: Any = None,
    ) -> None:
        self.kernel = kernel
        self.selector = selector
        self.bandwidth = bandwidth
        self.bounds = bounds
        self.y_type = y_type
        self.random_state = random_state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.regressor_tags.poor_score = True  # `score` is no R², so it need not reach 0.5
        return tags

    def fit(self, X: Any, y: ArrayLike, weights: ArrayLike | None = None) -> Self:
        """Fit the rows. Only the ratios of `weights` count, so a weight of 2 is not two rows."""
        if y is None:
            raise InputError("ConditionalDensity requires y to be passed, but the target y is None")
        table, values = self._table(X, fitting=True), _target(y)
        check_consistent_length(table, values)
        varies = (table.nunique() > 1).to_numpy()
        varies = varies if varies.any() else ~varies  # the fit then says what is wrong
        bandwidth = self.bandwidth
        if bandwidth is not None and np.size(bandwidth) == len(varies) + 1:
            bandwidth = tuple(np.compress([*varies, True], bandwidth))
        self.fit_ = fit_conditional(
            table.loc[:, varies],
            pd.Series(values, name=getattr(y, "name", None)),
            self.kernel,
            self.selector,
            bandwidth,
            _seed(self.random_state),
            bounds=self.bounds,
            y_type=self.y_type,
            weights=None if weights is None else np.asarray(weights),
        )
        return self

    def predict(self, X: Any) -> Floats:
        """The mean of y at each row."""
        rows = self._table(X)
        return np.asarray(self.fit_.mean(rows))

    def predict_quantiles(self, X: Any, quantiles: ArrayLike = (0.05, 0.5, 0.95)) -> Floats:
        """rows × quantiles; or one value a row, if `quantiles` is a single number."""
        rows = self._table(X)
        return np.asarray(self.fit_.quantile(np.expand_dims(quantiles, -1), rows)).T

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The mean log density of y, or its log probability at an atom. Higher is better.

        A row at which the estimate is undefined counts as −∞.
        """
        rows, values = self._table(X), _target(y)
        check_consistent_length(rows, values, sample_weight)
        # Nearly every fold has a row beyond the others, and the score itself judges that row.
        with warnings.catch_warnings(action="ignore", category=EstimateWarning):
            logs = self.fit_.logpdf(values, rows)
            if self.fit_.y_type == "continuous" and len(self.fit_.atoms):
                chances = self.fit_.pmf(values, rows)
                np.log(chances, out=logs, where=chances > 0)
        weights = np.ones(len(logs)) if sample_weight is None else np.asarray(sample_weight, float)
        logs = np.where(np.isnan(logs), -np.inf, logs)
        return float(np.average(logs[weights != 0], weights=weights[weights != 0]))

    def sample(self, X: Any, n_samples: int = 1, random_state: Any = None) -> Floats:
        """Draws of y, as rows × n_samples. With no `random_state`, each call draws anew."""
        rows = self._table(X)
        return np.asarray(self.fit_.sample(rows, (n_samples, len(rows)), _seed(random_state))).T

    def _table(self, X: Any, fitting: bool = False) -> pd.DataFrame:
        """X with the names that the fit knows, once scikit-learn has checked its columns."""
        if not fitting:
            check_is_fitted(self)
        is_table = isinstance(X, pd.DataFrame)
        checks = {
            "ensure_all_finite": "allow-nan",
            "ensure_min_samples": MIN_ROWS if fitting else 1,
        }
        X = validate_data(self, X, reset=fitting, skip_check_array=is_table, **checks)
        numbered = [f"x{place}" for place in range(1, X.shape[1] + 1)]
        names = getattr(self, "feature_names_in_", numbered)
        return pd.DataFrame(X).set_axis(names, axis=1).reset_index(drop=True)


def _target(y: Any) -> Floats:
    values = check_array(y, ensure_2d=False, dtype=float, input_name="y")
    return np.asarray(column_or_1d(values, warn=True))


def _seed(random_state: Any) -> Any:
    """What kcde takes as `rng`, from any of scikit-learn's forms."""
    is_legacy = isinstance(random_state, np.random.RandomState)
    return int(random_state.randint(2**31)) if is_legacy else random_state
