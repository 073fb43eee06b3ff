"""Assign items to folds for cross-validation."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from latens.core.arrays import Ints


def folds_by_group(groups: Sequence[str], n_folds: int) -> Ints:
    """Each item's fold. A group stays together, and folds are as even as that allows."""
    sizes = [0] * n_folds
    fold_of = {}
    for group, count in sorted(Counter(groups).items(), key=lambda item: (-item[1], item[0])):
        fold_of[group] = sizes.index(min(sizes))
        sizes[fold_of[group]] += count
    return np.array([fold_of[group] for group in groups])


def balanced_order(labels: Sequence[str], rng: np.random.Generator) -> Ints:
    """A random order that begins with one of each label, and then keeps their proportions."""
    order = rng.permutation(len(labels))
    totals, seen, shares = Counter(labels), Counter[str](), []
    for label in (labels[place] for place in order):
        shares.append(seen[label] / totals[label])
        seen[label] += 1
    return order[np.argsort(shares, kind="stable")]


def folds_by_label(labels: Sequence[str], n_folds: int, rng: np.random.Generator) -> Ints:
    """Each item's fold, at random but with every label spread evenly."""
    order = np.lexsort([rng.random(len(labels)), np.array(labels)])
    folds = np.empty(len(labels), dtype=np.int64)
    folds[order] = np.arange(len(labels)) % n_folds
    return folds
