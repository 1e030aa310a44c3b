"""The sources' formulas written out directly, sharing no code with the package."""

import numpy as np

KERNELS = {  # Table 1.1: the formula, and the edge of its support
    "gaussian": (lambda u: np.exp(-(u**2) / 2) / np.sqrt(2 * np.pi), np.inf),
    "epanechnikov": (lambda u: 3 / (4 * np.sqrt(5)) * (1 - u**2 / 5), np.sqrt(5)),
    "uniform": (lambda u: 0.5 + 0 * u, 1),
    "box": (lambda u: 1 / (2 * np.sqrt(3)) + 0 * u, np.sqrt(3)),
    "triangular": (lambda u: 1 - np.abs(u), 1),
    "cosine": (lambda u: np.pi / 4 * np.cos(np.pi * u / 2), 1),
    "biweight": (lambda u: 15 / 16 * (1 - u**2) ** 2, 1),
    "triweight": (lambda u: 35 / 32 * (1 - u**2) ** 3, 1),
}


def kernel(name, u):
    formula, edge = KERNELS[name]
    return np.where(np.abs(u) <= edge, formula(np.clip(u, -edge, edge)), 0.0)


def convolved(name, u):
    """K∗K, by Gauss–Legendre quadrature between the kinks."""
    edge = KERNELS[name][1]
    if name == "gaussian":
        return np.exp(-(u**2) / 4) / np.sqrt(4 * np.pi)
    u = np.minimum(np.abs(u), 2 * edge)
    cuts = [u - edge, np.clip(0, u - edge, edge), np.clip(u, u - edge, edge), edge + 0 * u]
    total = 0
    for low, high in zip(cuts, cuts[1:], strict=False):  # noqa: RUF007
        for node, weight in zip(*np.polynomial.legendre.leggauss(7), strict=True):
            t = low + (high - low) * (node + 1) / 2
            total += weight * (high - low) / 2 * kernel(name, t) * kernel(name, u - t)
    return total


def density(name, xs, ys, a, b, y, x):
    """(1.6) at one x."""
    weights = kernel(name, (x - xs) / a)
    return kernel(name, (np.asarray(y)[..., None] - ys) / b) @ weights / weights.sum() / b


def aise(name, model, rows, a, b):
    """(3.1), as a loop over the sample."""
    xs, ys = rows.T
    grid = np.linspace(*model.y_grid)
    errors = [density(name, xs, ys, a, b, grid, x) - model.pdf(grid, x) for x in xs]
    return (grid[1] - grid[0]) / len(xs) * np.sum(np.square(errors))


def _log_kernel(name, u):
    if name == "gaussian":
        return -(u**2) / 2 - np.log(2 * np.pi) / 2
    with np.errstate(divide="ignore"):
        return np.log(kernel(name, u))


def _log_weights(name, xs, a):
    """Leave-one-out weights, in logs so that a far outlier keeps its nearest neighbour."""
    logs = _log_kernel(name, (xs[:, None] - xs) / a)
    np.fill_diagonal(logs, -np.inf)
    totals = np.logaddexp.reduce(logs, axis=1, keepdims=True)
    return logs - np.where(np.isfinite(totals), totals, 0)


def log_likelihood(name, xs, ys, a, b):
    """(2.2), with i left out of the denominator too."""
    terms = _log_weights(name, xs, a) + _log_kernel(name, (ys[:, None] - ys) / b)
    return np.sum(np.logaddexp.reduce(terms, axis=1) - np.log(b))


def lscv(name, xs, ys, a, b):
    """The last formula of section 1.3.3."""
    weights, u = np.exp(_log_weights(name, xs, a)), (ys[:, None] - ys) / b
    squares = np.sum(weights @ convolved(name, u) * weights)
    return (squares - 2 * np.sum(weights * kernel(name, u))) / (len(xs) * b)


def dense_aise(name, model, rows, a, b):
    """(3.1) again, with n × n arrays: the plain NumPy program that kcde is timed against."""
    xs, ys = rows.T
    grid = np.linspace(*model.y_grid)
    weights = kernel(name, (xs[:, None] - xs) / a)
    estimate = weights @ kernel(name, (grid - ys[:, None]) / b) / weights.sum(axis=1)[:, None] / b
    return (grid[1] - grid[0]) / len(xs) * np.sum((estimate - model.pdf(grid, xs[:, None])) ** 2)


def dense_log_likelihood(name, xs, ys, a, b):
    """(2.2) again, without the care for outliers, and so faster."""
    weights = kernel(name, (xs[:, None] - xs) / a)
    np.fill_diagonal(weights, 0)
    sums = np.sum(weights * kernel(name, (ys[:, None] - ys) / b), axis=1)
    return np.sum(np.log(sums / weights.sum(axis=1) / b)) if sums.min() > 0 else -np.inf


def with_ties(selector, xs, ys, a, b, step):
    """The Gaussian criterion per row, with the shares of docs/selectors.md, for y in steps."""
    rank = np.unique(ys, return_inverse=True)[1]
    same_x, same_y, adjacent = xs[:, None] == xs, ys[:, None] == ys, abs(rank[:, None] - rank) == 1
    tied, copies = same_y & ~same_x, same_y & same_x
    tie_weight = min(1, (adjacent & ~same_x)[tied.any(axis=1)].sum() / (2 * tied.sum()))
    explained = (adjacent & same_x).sum(axis=1) / 2
    explained *= min(1, (copies.sum() - len(xs)) / explained.sum())
    shares = np.where(copies, 0, np.where(tied, tie_weight, 1)) + np.diag(explained)
    weights, u = shares * kernel("gaussian", (xs[:, None] - xs) / a), (ys[:, None] - ys) / b
    weights /= weights.sum(axis=1, keepdims=True)
    mass = step * kernel("gaussian", step * np.arange(-500, 501) / b).sum() / b
    densities = (weights * kernel("gaussian", u)).sum(axis=1) / (b * mass)
    if selector == "mlcv":
        return -np.log(densities).mean()
    return (
        np.sum(weights @ convolved("gaussian", u) * weights) / (len(xs) * b) - 2 * densities.mean()
    )


def product_weights(name, new, rows, a):
    """new rows × rows, for DataFrames: Πₖ of a kernel, DirDU, or h to the difference in rank."""
    product = 1.0
    for column, h in zip(rows, a, strict=True):
        targets, values = new[column], rows[column]
        if values.dtype != "category":
            product = product * kernel(name, np.subtract.outer(targets.values, values.values) / h)
            continue
        steps = np.abs(np.subtract.outer(targets.cat.codes.values, values.cat.codes.values))
        unordered = np.where(steps == 0, 1 - h, h / (values.nunique() - 1))
        product = product * (h ** steps.astype(float) if values.cat.ordered else unordered)
    return product


def product_criterion(selector, name, x, y, h, weights=None, left_in=None):
    """LSCV, or the mean negative log-likelihood, for a table of x."""
    y, weights = np.asarray(y), np.ones(len(y)) if weights is None else weights
    left_in = 1 - np.eye(len(y)) if left_in is None else left_in
    w, u = product_weights(name, x, x, h[:-1]) * weights * left_in, (y[:, None] - y) / h[-1]
    w /= np.maximum(w.sum(axis=1, keepdims=True), 1e-300)
    densities = (w * kernel(name, u)).sum(axis=1) / h[-1]
    if selector != "lscv":
        return -np.average(np.log(densities), weights=weights)
    squares = (w @ convolved(name, u) * w).sum(axis=1) / h[-1]
    return np.average(squares - 2 * densities, weights=weights)
