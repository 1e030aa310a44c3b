"""Extremely randomised trees, as a kernel: rows are near if they often share a leaf.

scikit-learn grows the trees. They are kept as arrays, so that a fit is plain data.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kcde_cli import progress
from kcde_cli.arrays import Floats, Ints, generator
from kcde_cli.conditional.auto.learned.features import Examples, Singles

Nodes32 = NDArray[np.int32]

_MOST_LEAVES = 2500  # about; with more rows, a tree's leaves grow instead
_FOLDS = 4  # each tree lacks one of them
_FEATURE_SHARE = 0.6  # that are tried for each split
_SLAB = 12_000  # rows × trees that go down together, and stay in the processor's cache
_FIRST_STEPS, _LATER_STEPS = 10, 4  # down the trees, between looks for the rows that have arrived


@dataclass(frozen=True)
class Forest:
    """Trees whose nodes are numbered throughout.

    Attributes:
        roots: each tree's first node.
        feature, threshold: a row goes right if that feature exceeds the threshold.
        children: nodes × 2. A leaf is both of its own children.
        leaf: each node's number among the leaves, or −1.
    """

    roots: Nodes32
    feature: Nodes32
    threshold: Singles
    children: Nodes32
    leaf: Nodes32

    def leaves(self, values: Singles) -> Any:
        """A sparse rows × leaves, which takes the mean over the trees."""
        found = np.empty((len(values), len(self.roots)), np.int32)
        together = 1 + _SLAB // len(values)
        for start in range(0, len(self.roots), together):
            trees = slice(start, start + together)
            found[:, trees] = self._descend(values, self.roots[trees]).T
        return _mean_of(found, self._tables[-1])

    @cached_property
    def _tables(self) -> tuple[Ints, Singles, Ints, int]:
        """By twice a node's number, to which a step adds 0 or 1; and the number of leaves."""
        feature, children = self.feature.astype(np.int64), self.children.astype(np.int64)
        leaves = int(self.leaf.max()) + 1
        return feature.repeat(2), self.threshold.repeat(2), 2 * children.ravel(), leaves

    def _descend(self, values: Singles, roots: Nodes32) -> Nodes32:
        """trees × rows: the leaves."""
        (feature, threshold, children, _), flat = self._tables, values.ravel()
        node = 2 * roots.astype(np.int64).repeat(len(values))
        row = np.tile(np.arange(len(values)) * values.shape[1], len(roots))
        active, found = np.arange(len(node)), np.empty(len(node), np.int32)
        steps = _FIRST_STEPS
        while len(active):
            for _ in range(steps):
                cell = feature.take(node, mode="clip")  # that mode is the fastest
                cell += row
                node += flat.take(cell, mode="clip") > threshold.take(node, mode="clip")
                node = children.take(node, mode="clip")
            found[active] = leaf = self.leaf.take(node >> 1)
            going, steps = np.flatnonzero(leaf < 0), _LATER_STEPS
            active, node, row = active.take(going), node.take(going), row.take(going)
        return found.reshape(len(roots), -1)


@dataclass(frozen=True)
class Grown:
    """A forest with its rows.

    Attributes:
        members: a sparse leaves × rows, which takes the mean of the rows that made each leaf.
        outside: a sparse rows × leaves, which takes the mean over the trees that lacked the row.
        parted: for each leaf, the rows at the split that parts it from the leaf before.
        totals: the weight of each leaf's rows.
    """

    forest: Forest
    members: Any
    outside: Any
    parted: Floats
    totals: Floats

    def pruned(self, rows: float) -> tuple["Grown", Nodes32]:
        """Without the splits of so many rows or fewer; and the new number of each leaf."""
        from scipy.sparse import csr_array

        kept = self.parted > rows
        merged = np.cumsum(kept, dtype=np.int32) - 1
        totals, old = np.bincount(merged, self.totals).astype(float), self.members
        shares = old.data * (self.totals / totals[merged]).repeat(np.diff(old.indptr))
        starts = old.indptr[np.append(kept, True)]  # the leaves that merge lie side by side
        members = csr_array((shares, old.indices, starts), (len(totals), old.shape[1]))
        outside = renumbered(self.outside, merged)
        return Grown(self.forest, members, outside, self.parted[kept], totals), merged

    def means(self, values: Any) -> tuple[Any, Any]:
        """The mean of these values of the rows in each leaf, and near each row without it."""
        in_leaves = self.members @ values
        return in_leaves, self.outside @ in_leaves


def grow(examples: Examples, targets: Floats, leaf_rows: int, rounds: int) -> Grown:
    """Trees that split so as to part the rows × targets. Each round has one for each fold."""
    from scipy.sparse import csr_array
    from sklearn import config_context
    from sklearn.tree import ExtraTreeRegressor

    rng, n = generator(None), len(examples)
    leaf_rows = max(leaf_rows, n // _MOST_LEAVES)
    seeds = np.random.RandomState(0)  # the kind of generator that scikit-learn takes
    # Rounded, so that no rounding error decides between two splits.
    targets = np.rint(targets * 4096)
    learner = ExtraTreeRegressor(
        min_samples_leaf=leaf_rows, max_features=_FEATURE_SHARE, random_state=seeds
    )
    trees, members, parted, outside, leaves = [], [], [], np.empty((n, rounds), np.int32), 0
    for turn in range(rounds):
        progress.step()
        folds = examples.folds(_FOLDS, rng)
        for fold in np.unique(folds):
            rows = np.flatnonzero(folds != fold)
            with config_context(skip_parameter_validation=True):
                learner.fit(examples.values[rows], targets[rows], examples.weights[rows], False)
            tree = learner.tree_
            is_leaf = tree.children_left < 0
            number = np.where(is_leaf, leaves + np.cumsum(is_leaf) - 1, -1)
            reached, leaves = number[learner.apply(examples.values, False)], number.max() + 1
            outside[folds == fold, turn] = reached[folds == fold]
            members.append(np.array([reached[rows], rows], np.int32))
            trees.append(_arrays(tree, number))
            parted.append(_parted(tree))
    leaf, row = np.hstack(members)
    totals = np.bincount(leaf, examples.weights[row]).astype(float)
    shares = examples.weights[row] / totals[leaf]
    sizes = [len(tree[0]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    feature, threshold, children, number = map(np.concatenate, zip(*trees, strict=True))
    forest = Forest(roots, feature, threshold, children + roots.repeat(sizes)[:, None], number)
    means = csr_array((shares, (leaf, row)), (leaves, n)), _mean_of(outside, leaves)
    return Grown(forest, *means, np.concatenate(parted), totals)


def waves(values: Floats, orders: Ints) -> Floats:
    """Cosines of the ranks. Trees that part these find changes of shape, and not only of mean."""
    ranks = np.searchsorted(np.sort(values), values) / len(values)
    return np.asarray(np.cos(np.pi * ranks[:, None] * orders))


def renumbered(leaves: Any, merged: Nodes32) -> Any:
    """A sparse rows × leaves, for the leaves of a pruned forest."""
    return _mean_of(merged[leaves.indices].reshape(leaves.shape[0], -1), merged[-1] + 1)


def _parted(tree: Any) -> Floats:
    """Nodes are numbered depth first, so the one after a leaf is the right child of that split."""
    splits, rows = tree.children_left >= 0, np.zeros(tree.node_count)
    rows[tree.children_right[splits]] = tree.n_node_samples[splits]
    return np.append(np.inf, rows[np.flatnonzero(~splits)[:-1] + 1])


def _arrays(tree: Any, number: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    own = np.arange(tree.node_count)
    children = np.where(number < 0, [tree.children_left, tree.children_right], own).T
    whole = (np.maximum(tree.feature, 0), children, number)
    feature, children, number = (array.astype(np.int32) for array in whole)
    return feature, tree.threshold.astype(np.float32), children, number


def _mean_of(leaves: Nodes32, count: int) -> Any:
    """From rows × trees to a sparse rows × leaves."""
    from scipy.sparse import csr_array

    rows, trees = leaves.shape
    starts = np.arange(rows + 1, dtype=np.int32) * trees
    return csr_array((np.full(leaves.size, 1 / trees), leaves.ravel(), starts), (rows, count))
